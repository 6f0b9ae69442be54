"""Which checks may be excluded from a run: by the command line, or by `enabled: false`."""

import pytest

UPDATE, ACCEPT, AGAINST = "--model-quality-update", "--model-quality-accept", "--model-quality-against=main"


@pytest.fixture
def monorepo(project):
    """Return a project whose config in other/ has one failing check, `mae <= 1`."""
    project.write_config("mae <= 1", "r2 >= 0.5", path="other/metrics.yml")
    project.write_file("tests/test_other.py", "def test_other(): pass")
    project.commit_all()
    return project


EXCLUDING_ARGUMENTS = [
    "--ignore=other",
    "--ignore=other/metrics.yml",
    "--ignore-glob=oth*",
    "-o norecursedirs=other",
    "--deselect=other/metrics.yml",
    "--deselect=other/metrics.yml::mae",
    "-k r2",
    "--model-quality-config=metrics.yml",
    "metrics.yml",
    "tests",
]


@pytest.mark.parametrize("arguments", EXCLUDING_ARGUMENTS)
def test_only_command_line_may_exclude_check(monorepo, arguments):
    assert monorepo.run_pytest(AGAINST, *arguments.split()).ret == 0
    monorepo.write_file("pytest.ini", f"[pytest]\naddopts = {arguments}\n")
    result = monorepo.run_with_report(AGAINST)
    assert result.ret == 1
    assert any("other/metrics.yml" in problem["text"] for problem in result.report["problems"])


@pytest.mark.parametrize(
    "source",
    [
        "collect_ignore = ['other']",
        "collect_ignore_glob = ['oth*']",
        "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'other/' not in i.nodeid]",
    ],
)
def test_conftest_may_not_exclude_check(monorepo, source):
    monorepo.write_file("conftest.py", (monorepo.path / "conftest.py").read_text() + source)
    assert monorepo.run_pytest("--model-quality").ret == 0
    assert monorepo.run_pytest(AGAINST).ret == 1
    result = monorepo.run_pytest(AGAINST, ACCEPT)
    assert result.ret == 0
    assert "accepted" in result.reason_codes


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_addopts_deselection_fails_despite_command_line_filter(monorepo, workers):
    monorepo.write_file("pytest.ini", "[pytest]\naddopts = --deselect=other/metrics.yml::mae\n")
    result = monorepo.run_with_report(AGAINST, "-m", "model_quality", "-k", "not r2", *workers)
    assert (result.ret, len(result.report["problems"])) == (1, 1)
    assert result.get_parameters("checks_deselected_by_project") == {"node_ids": ["other/metrics.yml::mae"]}


def test_environment_counts_as_command_line(monorepo, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--ignore=other")
    assert monorepo.run_pytest(AGAINST).get_parameters("configs_not_requested")["configs"] == ["other/metrics.yml"]


@pytest.mark.parametrize("argument", [ACCEPT, "--collect-only", "--setup-plan", "other/metrics.yml::r2"])
def test_addopts_that_bypass_comparison_are_usage_error(monorepo, argument):
    assert monorepo.run_pytest(AGAINST, argument, "--ignore=other/metrics.yml").ret == 0
    monorepo.write_file("pytest.ini", f"[pytest]\naddopts = {argument}\n")
    result = monorepo.run_pytest(AGAINST)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert (result.usage_error.code, result.usage_error.parameters) == (
        "bypass_option_in_settings",
        {"argument": argument},
    )


def test_disabled_config_is_skipped_and_named(project):
    project.write_config("mae <= 1", enabled="false")
    result = project.run_with_report()
    assert (result.ret, result.statuses, result.report["passed"], project.pop_training_count()) == (
        0,
        ["skipped"],
        None,
        0,
    )
    assert result.get_parameters("models_disabled") == {"config": "metrics.yml", "models": ["predictions"]}


def test_disabled_model_needs_no_fixture_and_keeps_its_baseline(project):
    text = "fixture: predictions\nmodels:\n  a: {checks: [mae <= 5]}\n  b: {checks: [mae <= 5]%s}\n"
    project.write_file("metrics.yml", text % "")
    project.run_pytest(UPDATE)
    baseline = (project.path / "metrics.baseline.json").read_text()
    project.write_file("metrics.yml", text % ", enabled: false, fixture: missing")
    result = project.run_with_report(UPDATE, ACCEPT)
    assert (result.ret, result.statuses) == (0, ["passed", "skipped"])
    assert (project.path / "metrics.baseline.json").read_text() == baseline


def test_disabling_is_loosening_until_it_is_merged(monorepo):
    monorepo.write_config("mae <= 1", "r2 >= 0.5", enabled="false", path="other/metrics.yml")
    result = monorepo.run_with_report(AGAINST)
    assert (result.ret, result.loosenings) == (1, [("setting_changed", {"key": "enabled", "old": True, "new": False})])
    assert monorepo.run_pytest(AGAINST, ACCEPT).ret == 0
    monorepo.commit_all()
    assert monorepo.run_pytest(AGAINST).ret == 0
    monorepo.write_file("pytest.ini", "[pytest]\nnorecursedirs = other\n")
    assert monorepo.run_pytest(AGAINST).ret == 0


def test_fixture_skips_on_disabled_config(project):
    project.write_config("mae <= 5", enabled="false")
    project.write_file("test_it.py", "def test_it(model_quality, predictions):\n    model_quality(predictions)")
    result = project.run_pytest("-rs")
    result.assert_outcomes(skipped=1)
    assert "`enabled: false` in metrics.yml" in result.output
