from pathlib import Path

import pytest

from pytest_modelquality.config import project_config
from pytest_modelquality.config.loosening import compare_configs
from pytest_modelquality.config.model_config import ModelConfig
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.reasons import Reason
from pytest_modelquality.reporting.loosening_messages import format_loosening


def parse_text(text):
    return project_config.parse_config(text.encode(), Path("metrics.yml"), "metrics.yml")


def compare_texts(old, new):
    return [loosening.reason for loosening in compare_configs(parse_text(old), parse_text(new))]


def build_checks(*lines, key="checks"):
    return f"{key}:\n" + "".join(f"  - {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ("mae <= 10", "mae <= 10.001"),
        ("mae < 10", "mae <= 10"),
        ("r2 >= 0.7", "r2 >= 0.69"),
        ("r2 >= -1", "r2 >= -2"),
        ("mape <= 8%", "mape <= 0.09"),
        ("mae <= baseline", "mae <= baseline + 1%"),
        ("mae <= baseline - 1", "mae <= baseline + 1%"),
        ("mae <= baseline - 5%", "mae <= baseline"),
        ("r2 >= baseline - 0.01", "r2 >= baseline - 0.02"),
        ("mae <= dummy - 30%", "mae <= dummy - 20%"),
        ("mae does not regress anywhere", "mae does not regress"),
        ("mae <= 10 anywhere", "mae <= 10"),
    ],
)
def test_looser_check_is_reported_and_stricter_is_not(strict, loose):
    assert len(compare_texts(build_checks(strict), build_checks(loose))) == 1
    assert compare_texts(build_checks(loose), build_checks(strict)) == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("mae <= 10", "rmse <= 10"),
        ("mae <= 10", "mae <= baseline"),
        ("mae <= dummy", "mae <= baseline"),
        ("mae <= baseline", "mae does not regress"),
        ("mae <= baseline + 5", "mae <= baseline + 5%"),
        ("mae <= baseline - 5", "mae <= baseline - 5%"),
        ("mae <= 10", "mae <= 10 where a = 1"),
        ("mae <= 10 per a", "mae <= 10 per b"),
        ("huber(delta=1) <= 10", "huber(delta=2) <= 10"),
    ],
)
def test_checks_that_cannot_be_compared_count_as_removed(first, second):
    assert (
        len(compare_texts(build_checks(first), build_checks(second)))
        == len(compare_texts(build_checks(second), build_checks(first)))
        == 1
    )


def test_respelling_and_reordering_change_nothing():
    old = build_checks("mae <= 10000 per a, b where c = 1 and d = 2", "r2 >= 0.7")
    assert compare_texts(old, build_checks("R² ≥ .7", "MAE <= 1e4 per b, a where d = 2 and c = 1")) == []


def test_upper_bound_does_not_imply_lower_bound():
    assert compare_texts(build_checks("mae <= 10", "mae >= 10"), build_checks("mae <= 10")) == [
        Reason("check_removed", {"old": "mae >= 10"})
    ]


def test_moving_a_check_to_warn_is_a_loosening():
    both = build_checks("mae <= 10", "r2 >= 0")
    moved = build_checks("r2 >= 0") + build_checks("mae <= 10", key="warn")
    assert compare_texts(both, moved) == [Reason("check_moved_to_warn", {"old": "mae <= 10"})]
    assert compare_texts(moved, both) == compare_texts(moved, build_checks("r2 >= 0")) == []


@pytest.mark.parametrize(
    ("setting", "is_reversible"),
    [
        ("margin: 6%", True),
        ("min_rows: 2", True),
        ("optional: true", True),
        ("enabled: false", True),
        ("threshold: 0", False),
        ("classes: [b, a]", False),
        ('date_format: "%d/%m/%Y"', False),
        ("decimal: comma", False),
        ("encoding: cp1252", False),
        ("columns: {y_pred: other}", False),
        ("columns: {y_score: [b, a]}", False),
        ("columns: {row_id: other}", False),
        ("bins: {a: [1]}", False),
        ("positive: b", False),
        ("columns: {y_true: other}", False),
        ("columns: {sample_weight: w}", False),
        ("columns: {baseline_pred: worse}", False),
        ("columns: {baseline_score: worse}", False),
    ],
)
def test_changed_setting_is_a_loosening(setting, is_reversible):
    base_config = build_checks("f1 >= 0.5")
    assert len(compare_texts(base_config, base_config + setting)) == 1
    assert len(compare_texts(base_config + setting, base_config)) == (not is_reversible)
    assert compare_texts(base_config + setting, base_config + setting) == []


def test_models_are_compared_by_name():
    old = "models:\n  a: {checks: [mae <= 1]}\n  b: {checks: [mae <= 1]}"
    new = "models:\n  c: {checks: [mae <= 1]}\n  b: {checks: [mae <= 2]}"
    assert compare_configs(parse_text(old), parse_text(new)) == [
        (Reason("model_removed"), "a", None),
        (Reason("check_loosened", {"old": "mae <= 1", "new": "mae <= 2"}), "b", 3),
    ]


def test_changed_source_is_a_loosening_only_without_a_baseline():
    old, new = (parse_text(f"file: {name}\nchecks: [mae <= 1]") for name in "ab")
    assert [loosening.reason.code for loosening in compare_configs(old, new)] == ["source_changed"]
    assert compare_configs(old, new, ["predictions"]) == []


def test_changed_task_is_a_loosening_unless_an_added_check_implies_it():
    config = parse_text("checks: [mae <= 1]")

    def build_config(task, model_checks=()):
        return config._replace(models=(ModelConfig(checks=model_checks, input_options=InputOptions(task=task)),))

    (loosening,) = compare_configs(build_config("regression"), build_config("classification"))
    assert loosening.reason == ("setting_changed", {"key": "task", "old": "regression", "new": "classification"})
    assert len(compare_configs(build_config(None), build_config("classification"))) == 1
    assert compare_configs(build_config(None), build_config("regression", config.models[0].checks)) == []


def test_messages_match_snapshot(assert_snapshot):
    old = parse_text("models: {a: {checks: [f1 >= .5]}, b: {checks: [f1 >= .5, mcc >= .5, recall >= .5]}}")
    new = parse_text(
        "{margin: 6%, min_rows: 2, optional: true, enabled: false, bins: {x: [1]}, columns: {y_true: t}, threshold: 0,"
        " models: {b: {file: b.csv, checks: [f1 >= .4], warn: [mcc >= .5]}}}"
    )
    assert_snapshot("".join(f"{format_loosening(item, 'main', True)}\n" for item in compare_configs(old, new)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("checks: [unknown <= 1]", False),
        ("enabled: false\nchecks: [unknown <= 1]", True),
        ("enabled: false\nmodels: {a: {checks: [mae <= 1]}}", True),
        ("enabled: false\nmodels: {a: {enabled: true, checks: [mae <= 1]}}", False),
        ("models: {a: {enabled: false, checks: [mae <= 1]}, b: {checks: [mae <= 1]}}", False),
        ("enabled: [", False),
    ],
)
def test_config_is_disabled_only_if_all_models_are(text, expected):
    assert project_config.is_disabled(text.encode()) == expected
