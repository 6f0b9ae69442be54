"""Under --model-quality-against, another history or other quantile levels cannot ease a limit unnoticed."""

import pytest

from tests.baselines.helpers import Project
from tests.forecasts.panels import COLUMNS, LEVELS
from tests.forecasts.test_forecast_projects import FRAME, HISTORY, NOISY_HISTORY, UPDATE, run_backtest  # noqa: F401
from tests.plugin.conftest import empty_project  # noqa: F401


@pytest.mark.parametrize(
    ("check", "expected"), [("mase <= 9", "failed"), ("wape <= dummy * 9", "failed"), ("wape <= 90%", "passed")]
)
def test_changed_history_fails_same_rows_if_a_limit_depends_on_it(run_backtest, check, expected):  # noqa: F811
    run_backtest.write_config(check)
    run_backtest(FRAME, HISTORY, UPDATE)
    run_backtest.project.commit_all()
    assert run_backtest(FRAME, HISTORY[::-1], "--model-quality-against=main").ret == 0
    run = run_backtest(FRAME, NOISY_HISTORY, "--model-quality-against=main")
    assert (run.statuses, run.ret) == (["passed", expected], int(expected == "failed"))


def test_dropped_quantile_level_fails_same_rows(tmp_path):
    project, columns = Project(tmp_path), {**COLUMNS, "y_quantiles": {level: LEVELS[level] for level in (0.1, 0.9)}}
    project.record_baseline(FRAME, "wql <= 0.9", columns=COLUMNS)
    result = project.run_model(FRAME, "wql <= 0.9", columns=columns).build_result(with_same_rows=True)
    assert [check.reason_code for check in result.checks] == ["", "limit_input_changed"]
