"""Rows and features that change after a baseline was recorded, in real pytest runs."""

import numpy as np
import pytest

UPDATE, ACCEPT, AGAINST = "--model-quality-update", "--model-quality-accept", "--model-quality-against=main"
# Synthetic rows, each of which depends only on its index.
FIXTURE = """
def build_columns(start=0, stop=400, error=1.0, dropped=(), digit_count=17):
    index = np.arange(start, stop)
    y = np.array([float(f"{value:.{digit_count}g}") for value in 200 + 50 * np.sin(index)])
    columns = {"y_true": y, "y_pred": y + error * np.cos(3.0 * index), "store": index % 4, "day": index // 4}
    columns["region"] = np.array(["north", "south", "east"])[index % 3]
    return {name: values for name, values in columns.items() if name not in dropped}

@pytest.fixture
def predictions():
    return build_columns(**read_parameters())
"""


def record_on_main(project, *checks, **settings):
    project.write_conftest(FIXTURE)
    project.write_config(*checks, **settings)
    assert project.run_pytest(UPDATE).ret == 0
    project.commit_all()
    project.run_git("switch", "--create", "change")


def test_rolling_rows_need_no_accept_and_regression_still_fails(project):
    settings = {"keep_predictions": "true", "min_overlap": "80%", "columns": "{row_id: [store, day]}"}
    record_on_main(project, "mae does not regress anywhere", **settings)
    project.set_parameters(start=40, stop=450)
    result = project.run_with_report(AGAINST)
    assert (result.ret, result.statuses) == (0, ["passed", "passed"])
    assert result.run_result.models[0].row_overlap[:3] == (360, 50, 40)
    assert "360 shared, 50 added, 40 removed" in result.run_result.models[0].checks[1].summary

    project.set_parameters(start=40, stop=450, error=1.3)
    assert project.run_with_report(AGAINST).statuses == ["failed", "passed"]
    assert project.run_pytest(UPDATE).ret == 1

    project.set_parameters(start=100, stop=450)
    result = project.run_with_report(AGAINST)
    assert [check.reason_code for check in result.run_result.models[0].checks] == ["overlap_too_small"] * 2

    project.set_parameters(start=40, stop=450)
    assert project.run_pytest(UPDATE).ret == 0
    assert project.run_pytest(AGAINST).ret == 0


@pytest.mark.parametrize("digit_count", [12, 15])
def test_rewritten_targets_are_same_rows(project, digit_count):
    project.set_parameters(stop=100_000)
    record_on_main(project, "mae does not regress", keep_predictions="true")
    project.set_parameters(stop=100_000, digit_count=digit_count)
    assert project.run_with_report(AGAINST).statuses == ["passed", "passed"]


def test_removed_anywhere_column_fails_until_accepted(project):
    record_on_main(project, "mae does not regress anywhere", keep_predictions="true")
    project.set_parameters(dropped=["region"])
    result = project.run_with_report()
    assert (result.ret, result.check_reason_codes) == (1, ["anywhere_columns_removed"])
    assert "segments of region" in result.output
    result = project.run_pytest(UPDATE)
    assert (result.ret, result.get_parameters("baseline_rejected")["rejection"].code) == (1, "anywhere_columns_removed")
    assert project.run_pytest(UPDATE, ACCEPT).ret == 0
    assert [
        project.run_pytest(*arguments).ret for arguments in (["--model-quality"], [AGAINST], [AGAINST, ACCEPT])
    ] == [0, 1, 0]


@pytest.mark.parametrize(("error", "status"), [(1, "passed"), (2, "failed")])
def test_baseline_file_is_read_beside_config(project, error, status):
    def format_rows(row_ids, error):
        return "id,y_true,y_pred\n" + "".join(f"{index},{index},{index + error}\n" for index in row_ids)

    project.write_file("model/old.csv", format_rows(np.arange(50)[::-1], 1))
    project.write_file("model/new.csv", format_rows(range(50), error))
    settings = {"file": "new.csv", "baseline_file": "old.csv", "columns": "{row_id: id}"}
    project.write_config("mae does not regress", path="model/metrics.yml", **settings)
    assert project.run_with_report("--model-quality-config=model/metrics.yml").statuses == [status]
