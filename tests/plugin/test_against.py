"""--model-quality-against in a real git repository: a branch cannot weaken its own checks or baselines."""

import pytest

from pytest_modelquality.model_id import ModelId
from pytest_modelquality.reporting.baseline_changes import describe_update

UPDATE, ACCEPT, AGAINST = "--model-quality-update", "--model-quality-accept", "--model-quality-against=main"
CHECKS = ("mae <= 20", "mae does not regress anywhere")


@pytest.fixture
def branch_project(project):
    project.write_config(*CHECKS, keep_predictions="true")
    project.run_pytest(UPDATE)
    project.commit_all()
    project.run_git("switch", "--create", "work")
    return project


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_update_commit_compare_and_accept_workflow(branch_project, workers):
    branch_project.set_parameters(seed=1)
    branch_project.run_pytest(AGAINST, *workers).assert_outcomes(passed=4)
    branch_project.set_parameters(noise=1.4)
    assert branch_project.run_pytest(UPDATE, ACCEPT, *workers).ret == 0
    branch_project.commit_all()
    assert branch_project.run_pytest("--model-quality", *workers).ret == 0
    result = branch_project.run_with_report(AGAINST, *workers)
    assert (result.ret, result.statuses) == (1, ["passed", "failed", "passed"])
    result = branch_project.run_with_report(AGAINST, ACCEPT, *workers)
    assert result.ret == 0
    assert [len(model["notes"]) for model in result.report["models"]] == [1]
    if not workers:
        assert result.reason_codes == ["changes_accepted", "accepted"]
    branch_project.run_git("branch", "--force", "main", "work")
    assert branch_project.run_pytest(AGAINST, *workers).ret == 0


@pytest.mark.parametrize("arguments", [[], ["-k", "mae"], ["-n", "2"]])
def test_loosened_check_fails_until_it_is_accepted(branch_project, arguments):
    branch_project.write_config("mae <= 25", CHECKS[1], keep_predictions="true")
    result = branch_project.run_with_report(AGAINST, *arguments)
    assert result.ret == 1
    assert ("FAILED metrics.yml::not_loosened" in result.output) == ("-k" not in arguments)
    assert result.loosenings == [("check_loosened", {"old": "mae <= 20", "new": "mae <= 25"})]
    assert [problem["line"] for problem in result.report["problems"]] == [2]
    result = branch_project.run_with_report(AGAINST, ACCEPT, *arguments)
    assert result.ret == 0
    assert result.get_parameters("accepted")["problem"].code == "config_loosened"


def test_tightened_or_added_check_needs_no_acceptance(branch_project):
    branch_project.write_config("mae <= 15", "r2 >= 0.5", CHECKS[1], keep_predictions="true")
    assert branch_project.run_pytest(AGAINST).ret == 0


def test_changed_rows_fail_even_without_baseline_check(project):
    project.run_pytest(UPDATE)
    project.commit_all()
    project.set_parameters(row_count=100)
    project.run_pytest(UPDATE)
    result = project.run_pytest(AGAINST)
    assert result.ret == 1
    assert "FAILED metrics.yml::same_rows" in result.output
    assert project.run_pytest(AGAINST, ACCEPT).ret == 0


def test_deleted_baseline_is_read_from_revision(branch_project):
    branch_project.run_git("rm", "-r", "metrics.baseline.json", "metrics.baseline")
    branch_project.set_parameters(noise=1.4)
    assert branch_project.run_with_report(AGAINST).statuses[1] == "failed"


def test_renamed_config_fails_until_accepted(branch_project):
    branch_project.write_config("mae <= 5", path="other/metrics.yml")
    branch_project.commit_all()
    branch_project.run_git("branch", "--force", "main", "work")
    branch_project.run_git("mv", "other", "renamed")
    result = branch_project.run_pytest(AGAINST)
    assert result.ret == 1
    assert result.get_parameters("config_removed")["config"] == "other/metrics.yml"
    assert branch_project.run_pytest(AGAINST, ACCEPT).ret == 0


def test_renamed_fixture_parameter_fails_until_dropped(project):
    old_id = ModelId("predictions", "old")
    body = "@pytest.fixture(params=[{!r}])\ndef predictions():\n    return train(**read_parameters())"
    project.write_conftest(body.format("old"))
    project.write_config("mae <= baseline")
    project.run_pytest(UPDATE)
    project.commit_all()
    project.write_conftest(body.format("newer"))
    project.set_parameters(noise=2)
    assert project.run_pytest(UPDATE).get_parameters("stale_baselines_kept")["models"] == [old_id]
    result = project.run_pytest(AGAINST)
    assert result.ret == 1
    assert result.get_parameters("parameter_removed")["model"] == old_id
    assert project.run_pytest(UPDATE, ACCEPT).get_parameters("stale_baselines_dropped")["models"] == [old_id]
    project.commit_all()
    assert project.run_pytest(AGAINST).ret == 0


def test_model_missing_at_revision_uses_working_tree_baseline(empty_project):
    empty_project.write_conftest()
    empty_project.commit_all()
    empty_project.write_config("mae <= baseline")
    empty_project.run_pytest(UPDATE)
    result = empty_project.run_pytest(AGAINST)
    assert result.ret == 0
    assert result.reason_codes == ["baseline_only_in_working_tree", "config_added"]


@pytest.mark.parametrize(
    "revision", ["no-such-branch", "--output=written", "", "^main", "main..work", "main:parameters.json"]
)
def test_invalid_revision_is_usage_error(branch_project, revision):
    branch_project.pop_training_count()
    result = branch_project.run_pytest(f"--model-quality-against={revision}")
    assert (result.ret, branch_project.pop_training_count()) == (4, 0)
    assert not (branch_project.path / "written").exists()


def test_unknown_revision_in_shallow_clone_reports_shallowness(branch_project, monkeypatch):
    branch_project.set_parameters(seed=1)
    branch_project.commit_all()
    branch_project.run_git("clone", "--depth=1", branch_project.path.as_uri(), "clone")
    monkeypatch.chdir(branch_project.path / "clone")
    result = branch_project.run_pytest("--model-quality-against=origin/main")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.usage_error.code == "unknown_revision"
    assert "git fetch --unshallow" in result.output


def test_missing_repository_is_usage_error(project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    result = project.run_pytest(AGAINST)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.usage_error.code == "git_failed"


def test_baseline_column_cannot_replace_stored_baseline(branch_project):
    branch_project.write_conftest("""
        @pytest.fixture
        def predictions():
            columns = train(noise=2)
            return {**columns, "baseline_pred": columns["y_pred"]}
    """)
    assert branch_project.run_pytest(UPDATE).get_parameters("baseline_rejected")["rejection"].code == "worse_than_last"
    update = branch_project.run_pytest(UPDATE, ACCEPT).get_parameters("baseline_recorded")
    changes = describe_update(update["previous"], update["current"], update["metrics"])
    assert update["metrics"][0].change == "same"  # Relative to baseline_pred, not to the stored value that it replaces.
    assert "->" in changes
    assert "same" not in changes
    result = branch_project.run_pytest(AGAINST)
    assert result.ret == 1
    assert result.check_reason_codes[-1] == "baseline_columns_added"
    branch_project.commit_all()
    assert branch_project.run_pytest("--model-quality-against=work").ret == 0


@pytest.mark.parametrize("setting", ["norecursedirs = other", "addopts = --ignore=other"])
def test_config_excluded_by_project_settings_fails(branch_project, setting):
    branch_project.write_config("mae <= 1", path="other/metrics.yml")
    branch_project.write_file("other/dbt/metrics.yml", "version: 2")
    branch_project.commit_all()
    branch_project.write_file("pytest.ini", f"[pytest]\n{setting}\n")
    result = branch_project.run_with_report("--model-quality-against=work")
    assert (result.ret, len(result.report["problems"])) == (1, 1)
    assert result.get_parameters("config_excluded_by_project") == {"revision": "work", "config": "other/metrics.yml"}
    branch_project.run_git("rm", "-r", "other")
    assert branch_project.run_pytest("--model-quality-against=work").ret == 1


def test_deselecting_all_checks_or_same_rows_still_fails(branch_project):
    branch_project.write_file("test_other.py", "def test_other(): pass")
    assert branch_project.run_pytest(AGAINST, "-m", "not model_quality").ret == 1
    branch_project.set_parameters(row_count=100)
    assert branch_project.run_pytest("metrics.yml::mae", AGAINST).ret == 1


def test_changed_source_without_baseline_is_loosening(project):
    project.commit_all()
    project.write_conftest("@pytest.fixture\ndef easy():\n    return train()")
    project.write_config("mae <= 5", "r2 >= 0.9", fixture="easy")
    assert project.run_pytest(AGAINST).loosenings == [("source_changed", {})]


def test_root_directory_outside_repository(branch_project, tmp_path_factory):
    (ini := tmp_path_factory.mktemp("elsewhere") / "pytest.ini").write_text("[pytest]")
    assert branch_project.run_pytest("-c", str(ini), AGAINST, ".").ret == 0


def test_lowered_threshold_is_loosening(empty_project):
    empty_project.write_conftest(
        "@pytest.fixture\ndef predictions():\n    return {'y_true': [0, 1, 1], 'y_score': [0.2, 0.3, 0.9]}"
    )
    empty_project.write_config("recall >= 0.9", threshold=0.5)
    empty_project.commit_all()
    empty_project.write_config("recall >= 0.9", threshold=0)
    result = empty_project.run_with_report(AGAINST)
    assert (result.ret, result.statuses) == (1, ["passed"])
    assert result.loosenings == [("setting_changed", {"key": "threshold", "old": 0.5, "new": 0})]


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_summary_counts_match_pytest_counts(branch_project, workers):
    branch_project.write_config("mae <= 25", CHECKS[1], keep_predictions="true")
    branch_project.set_parameters(noise=2)
    result = branch_project.run_pytest(AGAINST, "--model-quality-report=report.md", *workers)
    result.assert_outcomes(passed=2, failed=2)
    assert [check.status for check in result.run_result.checks] == ["passed", "failed", "passed"]
    assert [check.status for check in result.run_result.config_checks] == ["failed"]
    markdown = (branch_project.path / "report.md").read_text(encoding="utf-8")
    assert "2 passed, 2 failed." in result.output
    assert "2 passed, 2 failed." in markdown
    assert result.run_result.checks[-1].summary in markdown


def test_summary_counts_same_rows_when_model_cannot_be_evaluated(branch_project):
    branch_project.write_conftest("@pytest.fixture\ndef predictions():\n    return [1, 2], [1]")
    result = branch_project.run_pytest(AGAINST)
    result.assert_outcomes(passed=1, failed=3)
    assert [check.status for check in result.run_result.checks] == ["error"] * 3
    assert [check.status for check in result.run_result.config_checks] == ["passed"]
