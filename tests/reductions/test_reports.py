"""The syntax of reductions, and what the reports say about their groups."""

from pathlib import Path

import pytest

from pytest_modelquality import ModelQualityError, evaluate
from pytest_modelquality.config.loosening import compare_configs
from pytest_modelquality.config.metric_parser import parse_metric
from pytest_modelquality.config.project_config import parse_config
from tests.reductions.examples import make_classification, make_regression

INVALID_CHECKS = [
    "mean(mae) <= 1",
    "mean <= 1",
    "mean(by=store) <= 1",
    "mean(mae, store) <= 1",
    "mean(mae, by=store, size) <= 1",
    "mean(mae, per=store) <= 1",
    "mean(mae, by=) <= 1",
    "mean(mae, by=store, by=size) <= 1",
    "mean(mae, by=(store, store)) <= 1",
    "mean(mae, by=store <= 1",
    "mean(mae, by=store)) <= 1",
    "mean(mea, by=store) <= 1",
    "mean(mae, by=stor) <= 1",
    "diference(mae, by=store) <= 1",
    "quantile(mae, by=store) <= 1",
    "quantile(mae, by=store, q=90) <= 1",
    "median(mae, by=store, q=0.9) <= 1",
    "mean(mae, by=store, undefined=zero) <= 1",
    "mean(mae, by=store, min_rows=0.5) <= 1",
    "mean(mean(mean(mean(mae, by=a), by=b), by=c), by=d) <= 1",
    "difference(mean(mae, by=store), by=store) <= 1",
    "difference(mae, by=store) <= dummy",
    "ratio(mae, by=store) <= 0.8",
    "ratio(mae, by=store) >= 80",
    "mean(selection_rate, by=store) does not regress",
    "equalized_odds_difference <= 0.1",
]
DESCRIBED_CHECKS = {
    make_regression: [
        "ratio(mae, by=region) >= 0.8",
        "difference(mae, by=region) does not regress per size",
        "difference(mae, by=store) <= 0.1 where region = south",
        "quantile(wape, by=store, q=0.9, min_rows=20) <= 5%",
        "mean(mae, by=(region, size)) <= baseline",
        "difference(mae, by=region) <= 1 where region = north",
    ],
    make_classification: [
        "equalized_odds_difference(by=region) <= 0.05",
        "median(f1, by=month(date)) >= 0.99",
        "mean(precision, by=store) >= 0.5 where region = north",
        "mean(precision, by=store, undefined=skip) >= 0.5 where region = north",
    ],
}


def iter_error_lines():
    frame = make_regression(50)
    for text in INVALID_CHECKS:
        with pytest.raises(ModelQualityError) as error:
            evaluate(frame, text)
        yield f"{text}\n  {error.value.code}: {str(error.value).partition(' The metrics are')[0]}"


def iter_description_lines():
    for make_frame, checks in DESCRIBED_CHECKS.items():
        for check in evaluate(make_frame(), *checks).result.checks:
            lines = (check.message, check.details, check.interpretation, *check.extra_notes)
            yield "\n  ".join([f"{check.status}: {check.text}", *filter(None, lines)])


def test_messages_match_the_snapshot(assert_snapshot):
    assert_snapshot("\n".join([*iter_error_lines(), "", *iter_description_lines()]) + "\n")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Quantile( WAPE , q=90%, by = store )", "quantile(wape, by=store, q=0.9)"),
        ("mean(recall(class=a), undefined=fail, by='a, b')", 'mean(recall(class=a), by="a, b")'),
        ("ratio(tpr,by=(sex,month(date)),undefined=skip)", "ratio(recall, by=(sex, month(date)), undefined=skip)"),
    ],
)
def test_key_is_canonical_and_parses_to_the_same_metric(text, key):
    assert parse_metric(text, Path()).key == key
    assert parse_metric(key, Path()) == parse_metric(text, Path())


@pytest.mark.parametrize("check", ["difference(mae, by=group) <= 1", "mean(mape, by=group) <= 1%"])
def test_markdown_names_no_group_of_under_five_rows(check, tmp_path):
    data = {"y_true": [0.0] * 4 + [1.5] * 10, "y_pred": [9.25] * 4 + [2.0] * 10}
    report = evaluate({**data, "group": ["secret"] * 4 + ["public"] * 10}, check)
    report.save(tmp_path / "report.md")
    assert "secret" in str(report)
    assert "secret" not in (tmp_path / "report.md").read_text()


def test_failed_gap_has_no_cause_and_no_worst_rows():
    result = evaluate(make_regression(), "ratio(mae, by=region) >= 0.8").result
    assert not result.passed
    assert (result.diagnosis.causes, result.diagnosis.observations, result.worst_rows) == ((), (), None)


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("mean(mae, by=a) <= 1", "mean(mae, by=a) <= 2", ["check_loosened"]),
        ("ratio(mae, by=a) >= 0.8", "ratio(mae, by=a) >= 0.9", []),
        ("mean(mae, by=a) <= 1", "mean(mae, by=b) <= 1", ["check_removed"]),
        ("mean(mae, by=a) <= 1", "mean(mae, by=a, undefined=skip) <= 1", ["check_removed"]),
        ("mean(mae, by=a, undefined=skip) <= 1", "mean(mae, by=a) <= 1", []),
        ("mean(mae, by=a) <= 1", "mean(mae, by=a, min_rows=9) <= 1", ["check_removed"]),
        ("mean(mae, by=a) <= 1", "mean(mae, by=a) <= 1\nmin_rows: 9", ["setting_changed"]),
        ("mean(mae, by=a) <= 1\nmin_rows: 9", "mean(mae, by=a) <= 1", ["setting_changed"]),
        ("mae <= 1 per a\nmin_rows: 9", "mae <= 1 per a", []),
    ],
)
def test_loosening(old, new, codes):
    configs = (parse_config(f"checks:\n- {text}".encode(), Path("/metrics.yml"), "metrics.yml") for text in (old, new))
    assert [loosening.reason.code for loosening in compare_configs(*configs)] == codes
