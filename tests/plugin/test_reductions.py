"""Reductions with a stored baseline, through real pytest runs. The data is synthetic."""

import pytest


@pytest.mark.parametrize(
    ("check", "settings"),
    [
        ("difference(mae, by=region) <= baseline + 1", {}),
        ("ratio(mae, by=region) does not regress", {"keep_predictions": "true"}),
        ("difference(mae, by=region) does not regress", {"keep_predictions": "true", "min_rows": 10}),
    ],
)
def test_worse_group_fails_and_is_not_recorded(project, check, settings):
    project.write_config(check, **settings)
    assert project.run_pytest("--model-quality-update").ret == 0
    project.set_parameters(seed=1)
    assert project.run_with_report("--model-quality").statuses == ["passed"]
    assert project.run_pytest("--model-quality-update").ret == 0
    project.set_parameters(north_offset=8)
    run = project.run_with_report("--model-quality")
    assert run.statuses == ["failed"]
    assert "region = north" in run.run_result.checks[0].interpretation
    assert project.run_pytest("--model-quality-update").ret == 1


def test_value_stored_with_another_min_rows_is_not_compared(project):
    project.write_config("mean(mae, by=region) <= baseline + 1")
    project.run_pytest("--model-quality-update")
    project.write_config("mean(mae, by=region) <= baseline + 1", min_rows=130)
    assert project.run_pytest("--model-quality").run_result.checks[0].reason_code == "metric_not_stored"


def test_html_report_plots_the_groups_with_intervals(project):
    project.write_config("ratio(mae, by=region) >= 0.8")
    project.set_parameters(north_offset=8)
    run = project.run_pytest(f"--model-quality-report={project.path / 'out.html'}")
    plot = run.run_result.models[0].plots["plots"][0]
    assert (plot["title"], [bar["label"] for bar in plot["bars"]]) == ("mae by region", ["east", "north", "south"])
    assert all(bar["interval"][0] < bar["value"] < bar["interval"][1] for bar in plot["bars"])
    assert "mae by region" in (project.path / "out.html").read_text()
