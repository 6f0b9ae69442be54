"""What a public report hides about rare classes and small scopes."""

from pathlib import Path

import pytest

from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.baselines.store import BaselineStore
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.markdown import render_markdown
from pytest_modelquality.reporting.redaction import redact_run
from pytest_modelquality.results import MetricValue, ModelResult, RowOverlap, RunResult


def run_check(data, check, store=None, **settings):
    return RunResult((run_model(read_keywords([check], settings, Path()), data, store).result,))


def list_texts(run):
    """Return every text of the run's only check and of its metrics that may name a class."""
    (model,), (check,) = run.models, run.checks
    segments = (*check.failed_segments.items, *check.unevaluated_segments.items)
    return [
        check.message,
        check.interpretation,
        *(segment.summary for segment in segments),
        *(metric.undefined_reason for metric in model.metrics),
    ]


@pytest.mark.parametrize(("class_size", "is_public"), [(4, False), (5, True)])
@pytest.mark.parametrize(
    ("check", "settings"),
    [
        pytest.param("recall >= 0.9", {"positive": "secret"}, id="interpretation"),
        pytest.param("precision >= 0.9", {"positive": "secret"}, id="undefined-metric"),
        pytest.param("precision >= 0.9 per shop", {"positive": "secret"}, id="undefined-segment"),
        pytest.param("precision >= baseline", {"positive": "secret"}, id="undefined-without-baseline"),
        pytest.param("f1 >= 0.9", {}, id="positive-class-error"),
        pytest.param("f1(class=other) >= 0.9", {}, id="unknown-class-error"),
    ],
)
def test_rare_class_is_hidden(check, settings, class_size, is_public):
    y_true = ["secret"] * class_size + ["common"] * (20 - class_size)
    run = run_check({"y_true": y_true, "y_pred": ["common"] * 20, "shop": [0, 1] * 10}, check, **settings)
    assert "secret" in run.checks[0].message + run.checks[0].interpretation
    assert any("secret" in text for text in list_texts(redact_run(run))) is is_public
    assert ("secret" in render_markdown(run)) is is_public


def test_rare_positive_class_is_hidden_in_baseline_mismatch(tmp_path):
    data, store = (["secret"] + ["common"] * 9,) * 2, BaselineStore(tmp_path / "metrics.yml", "metrics.yml")
    old_run = run_model(read_keywords([], {"positive": "common"}, Path()), data, options=RunOptions(update=True))
    store.write({old_run.result.model_id: old_run.build_baseline()[0]}, {})
    run = run_check(data, "accuracy >= baseline", store, positive="secret")
    assert run.checks[0].reason_code == "positive_class_changed"
    assert "secret" not in render_markdown(run)


@pytest.mark.parametrize(("row_count", "is_public"), [(4, False), (5, True)])
@pytest.mark.parametrize("scope", ["per shop", "where shop = 1", "WHERE\tshop = 1"])
def test_value_of_small_scope_is_hidden(scope, row_count, is_public):
    shops = [1] * row_count + [0] * 10
    run = run_check(
        {"y_true": [0] * len(shops), "y_pred": [777 * shop for shop in shops], "shop": shops}, f"mae <= 1 {scope}"
    )
    (check,) = redact_run(run).checks
    assert (check.value, "777" in check.message) == ((777, True) if is_public else (None, False))


@pytest.mark.parametrize(("added_count", "is_public"), [(4, False), (5, True)])
def test_metrics_of_few_added_rows_are_hidden(added_count, is_public):
    overlap = RowOverlap(100, added_count, 0, (MetricValue("mae", False, 1.0),))
    (model,) = redact_run(RunResult((ModelResult(ModelId("price", None), row_overlap=overlap),))).models
    assert model.row_overlap == (overlap if is_public else RowOverlap(100, added_count, 0))
