"""`cluster_id` against stored predictions, in real pytest runs."""

import pytest

FIXTURE = """
@pytest.fixture
def predictions():
    customer = np.arange(1000) // 25
    is_affected = customer < read_parameters().get("affected_count", 0)
    error = 1 + 4 * is_affected / max(is_affected.sum() / 25, 1)  # MAE rises by 10%, however many are affected.
    return {"y_true": np.arange(1000.0), "y_pred": np.arange(1000) + error, "customer": customer}
"""


@pytest.mark.parametrize(("affected_count", "exit_code", "status"), [(1, 0, "warned"), (20, 1, "failed")])
def test_regression_must_be_significant_over_clusters(project, affected_count, exit_code, status):
    project.write_conftest(FIXTURE)
    project.write_config("mae does not regress", keep_predictions="true", columns="{cluster_id: customer}")
    assert project.run_pytest("--model-quality-update").ret == 0
    project.set_parameters(affected_count=affected_count)
    result = project.run_with_report()
    assert (result.ret, result.statuses) == (exit_code, [status])
