"""Stored baselines, fixtures and the initial config of a forecaster, through real pytest runs."""

from pathlib import Path

import pytest
import yaml

from pytest_modelquality.cli import main
from tests.forecasts.panels import COLUMNS, LEVELS, POINT_COLUMNS, make_panel, scale_errors
from tests.plugin.conftest import empty_project  # noqa: F401
from tests.test_docs import ROOT, find_code_blocks

BACKTEST, HISTORY = make_panel(window_count=5)
CUTOFFS = BACKTEST.cutoff.unique()
FRAME = BACKTEST[BACKTEST.cutoff < CUTOFFS[-1]]
# The evaluated targets are the same, and the earlier ones vary far more.
NOISY_HISTORY = HISTORY.assign(y=HISTORY.y.mask((HISTORY.ds < CUTOFFS[0]) & (HISTORY.index % 2 == 0), 0))
UPDATE, ACCEPT = "--model-quality-update", "--model-quality-accept"


@pytest.fixture
def run_backtest(empty_project):  # noqa: F811
    """Return a function that writes a backtest and its history, and runs pytest."""

    def run_pytest(frame, history=HISTORY, *arguments):
        frame.to_csv(empty_project.path / "backtest.csv", index=False)
        history.to_csv(empty_project.path / "history.csv", index=False, float_format="%.13g")
        return empty_project.run_with_report(*arguments)

    def write_config(*checks, columns=COLUMNS, **settings):
        sources = {"file": "backtest.csv", "history_file": "history.csv"}
        empty_project.write_config(*checks, columns=columns, **sources | settings)

    run_pytest.write_config, run_pytest.project = write_config, empty_project
    return run_pytest


def test_stored_predictions_match_shuffled_and_rolled_rows(run_backtest):
    run_backtest.write_config("mase does not regress", "wql does not regress", keep_predictions=True, min_overlap="70%")
    assert run_backtest(FRAME, HISTORY, UPDATE).ret == 0
    assert run_backtest(FRAME.sample(frac=1, random_state=0), HISTORY[::-1]).statuses == ["passed"] * 2
    rolled = BACKTEST[BACKTEST.cutoff > CUTOFFS[0]]
    run = run_backtest(rolled)
    assert (run.statuses, run.run_result.models[0].row_overlap[:3]) == (["passed"] * 2, (180, 60, 60))
    assert run_backtest(scale_errors(rolled, 1.15)).statuses == ["failed"] * 2
    assert run_backtest(rolled, HISTORY, UPDATE).ret == 0


def test_stored_predictions_are_scaled_by_the_current_history(run_backtest):
    run_backtest.write_config("mase <= baseline + 5%", keep_predictions=True)
    run_backtest(FRAME, HISTORY, UPDATE)
    run = run_backtest(scale_errors(FRAME, 1.5), NOISY_HISTORY)
    (check,) = run.run_result.checks
    assert (check.status, check.value / check.baseline) == ("failed", pytest.approx(1.5))
    assert run_backtest(scale_errors(FRAME, 1.5), NOISY_HISTORY, UPDATE).ret == 1
    assert run_backtest(FRAME, NOISY_HISTORY, UPDATE).ret == 0
    assert run_backtest(FRAME, HISTORY, UPDATE).ret == 0


def test_stored_value_is_not_compared_under_another_history(run_backtest):
    checks = "mase <= baseline + 5%", "median(rmsse, by=unique_id) <= baseline + 5%", "mae <= baseline + 60%"
    run_backtest.write_config(*checks)
    run_backtest(FRAME, HISTORY, UPDATE)
    run_backtest.project.commit_all()
    assert run_backtest(FRAME, HISTORY.assign(y=HISTORY.y * (1 + 1e-13))[::-1]).ret == 0
    worse = scale_errors(FRAME, 1.5)
    assert run_backtest(worse, NOISY_HISTORY).check_reason_codes == ["history_changed", "history_changed", ""]
    for frame in (worse, worse[1:]):
        run = run_backtest(frame, NOISY_HISTORY, UPDATE)
        assert run.get_parameters("baseline_rejected")["rejection"].code == "history_changed"
    assert run_backtest(worse, NOISY_HISTORY, UPDATE, ACCEPT).ret == 0
    assert "baseline_loosened" in run_backtest(FRAME, HISTORY, "--model-quality-against=main").reason_codes


@pytest.mark.parametrize("keep_predictions", [False, True])
def test_stored_wql_is_not_compared_under_other_levels(run_backtest, keep_predictions):
    checks = "wql <= baseline", "quantile_loss(q=0.9) <= baseline"
    tail_columns = {**COLUMNS, "y_quantiles": {level: LEVELS[level] for level in (0.1, 0.9)}}
    run_backtest.write_config(*checks, columns=tail_columns, keep_predictions=keep_predictions)
    run_backtest(FRAME, HISTORY, UPDATE)
    run_backtest.write_config(*checks, keep_predictions=keep_predictions)
    expected = ["quantile_levels_changed", "metric_not_stored" if keep_predictions else ""]
    assert run_backtest(FRAME).check_reason_codes == expected
    assert run_backtest(FRAME, HISTORY, UPDATE).ret == 1


def test_another_history_file_is_a_loosening(run_backtest):
    run_backtest.write_config("mase <= 1")
    run_backtest(FRAME)
    run_backtest.project.commit_all()
    run_backtest.write_config("mase <= 1", history_file="./history.csv")
    ((code, parameters),) = run_backtest(FRAME, HISTORY, "--model-quality-against=main").loosenings
    assert (code, parameters["key"]) == ("setting_changed", "history_file")


def test_initial_config_passes_and_catches_a_worse_forecast(run_backtest):
    config = f"file: backtest.csv\nhistory_file: history.csv\ncolumns: {COLUMNS}\n"
    run_backtest.project.write_file("metrics.yml", config)
    FRAME.to_csv("backtest.csv")
    HISTORY.to_csv("history.csv")
    assert run_backtest.project.run_pytest("--model-quality-init").ret == 0
    run = run_backtest(FRAME)
    assert [check.metric.partition("(")[0] for check in run.run_result.checks] == [
        "mase",
        "wape",
        "wql",
        *["coverage"] * 2,
    ]
    assert run.ret == 0
    assert run_backtest(scale_errors(FRAME, 1.5)).statuses[:3] == ["failed"] * 3


def test_missing_history_fixture_is_an_error(run_backtest):
    run_backtest.project.write_config("mase <= 1", columns=POINT_COLUMNS, file="backtest.csv", history_fixture="old")
    assert [error.code for error in run_backtest(FRAME).model_errors] == ["fixture_not_found"]


def test_guide_is_a_complete_project(run_backtest):
    page, project = ROOT / "docs" / "forecasts.md", run_backtest.project
    project.write_file("conftest.py", find_code_blocks(page, "python")[0])
    project.write_file("metrics.yml", find_code_blocks(page, "yaml")[0])
    test = "def test_mase(model_metrics, model_quality, predictions):\n    assert model_quality(predictions)"
    assert project.run_pytest(UPDATE).ret == 0
    project.write_file("test_fixtures.py", f"{test}.metrics['mase'] == model_metrics['mase']")
    run = project.run_with_report()
    assert (run.ret, run.statuses) == (0, ["passed"] * 7)


def test_init_infers_the_columns_of_statsforecast(run_backtest):
    FRAME.drop(columns=LEVELS[0.5]).to_csv("backtest.csv", index=False)
    assert main(["init", "backtest.csv"]) == 0
    expected = {**POINT_COLUMNS, "y_quantiles": {level: LEVELS[level] for level in (0.1, 0.9)}}
    assert yaml.safe_load(Path("metrics.yml").read_text())["columns"] == expected
    assert run_backtest.project.run_with_report().statuses == ["passed"] * 4
