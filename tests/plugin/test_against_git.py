"""--model-quality-against with merge bases, shallow clones, submodules, hooks and Git LFS."""

import os
import shutil
import subprocess
import sys

import pytest

UPDATE, ACCEPT, AGAINST = "--model-quality-update", "--model-quality-accept", "--model-quality-against=main"
FILE_PROTOCOL = ("-c", "protocol.file.allow=always")


def describe_loosened_limit(old_limit, new_limit):
    return "check_loosened", {"old": f"mae <= {old_limit}", "new": f"mae <= {new_limit}"}


@pytest.fixture
def diverged_project(project):
    """Return a project on the branch `work`, which has `mae <= 5`. main has since tightened that to `mae <= 4.5`."""
    project.write_file(".gitignore", "out.json\ntrainings\n__pycache__\nclone\n")
    project.commit_all()
    project.run_git("branch", "work")
    project.write_config("mae <= 4.5", "r2 >= 0.9")
    project.commit_all()
    project.run_git("switch", "work")
    project.set_parameters(seed=1)
    project.commit_all()
    return project


def test_branch_is_compared_with_merge_base(diverged_project):
    result = diverged_project.run_with_report(AGAINST)
    assert result.ret == 0
    assert result.get_parameters("merge_base_used")["revision"] == "main"
    diverged_project.write_config("mae <= 6", "r2 >= 0.9")
    assert diverged_project.run_with_report(AGAINST).loosenings == [describe_loosened_limit(5, 6)]


def test_uncommitted_merge_is_compared_with_merged_commit(diverged_project):
    diverged_project.run_git("merge", "--no-commit", "main")
    diverged_project.write_config("mae <= 5", "r2 >= 0.9")
    assert diverged_project.run_with_report(AGAINST).loosenings == [describe_loosened_limit(4.5, 5)]


def test_first_parent_of_merge_commit_in_clone_of_depth_2(diverged_project, monkeypatch):
    diverged_project.run_git("switch", "main")
    diverged_project.run_git("merge", "--no-ff", "--message=merge", "work")
    diverged_project.run_git("clone", "--depth=2", diverged_project.path.as_uri(), "clone")
    monkeypatch.chdir(diverged_project.path / "clone")
    assert diverged_project.run_pytest("--model-quality-against=HEAD^1").ret == 0
    diverged_project.write_config("mae <= 5", "r2 >= 0.9", path="clone/metrics.yml")
    assert diverged_project.run_pytest("--model-quality-against=HEAD^1").loosenings == [describe_loosened_limit(4.5, 5)]


def test_shallow_clone_without_merge_base_is_usage_error(diverged_project, monkeypatch):
    diverged_project.run_git("clone", "--depth=1", "--no-single-branch", diverged_project.path.as_uri(), "clone")
    monkeypatch.chdir(diverged_project.path / "clone")
    result = diverged_project.run_pytest("--model-quality-against=origin/main")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.usage_error.code == "no_merge_base"
    assert "git fetch --unshallow" in result.output


def test_hook_in_linked_worktree_finds_config_in_subdirectory(empty_project, tmp_path_factory):
    empty_project.write_conftest(path="service/conftest.py")
    empty_project.write_config("mae <= 5", path="service/metrics.yml")
    empty_project.commit_all()
    worktree = tmp_path_factory.mktemp("linked") / "work"
    empty_project.run_git("worktree", "add", str(worktree))
    hook = empty_project.write_file(
        ".git/hooks/pre-commit", f'#!/bin/sh\nexec "{sys.executable}" -m pytest {AGAINST}\n'
    )
    hook.chmod(0o755)
    empty_project.run_git("-C", str(worktree), "commit", "--allow-empty", "--message=unchanged")
    (worktree / "service/metrics.yml").write_text("checks: [mae <= 6]")
    with pytest.raises(subprocess.CalledProcessError) as failure:
        empty_project.run_git("-C", str(worktree), "commit", "--all", "--message=loosened")
    assert b"FAILED service/metrics.yml::not_loosened" in failure.value.stderr


def test_explicit_work_tree_without_git_directory(project, monkeypatch, tmp_path_factory):
    project.commit_all()
    git_directory = shutil.move(project.path / ".git", tmp_path_factory.mktemp("separate"))
    monkeypatch.setenv("GIT_DIR", str(git_directory))
    monkeypatch.setenv("GIT_WORK_TREE", str(project.path))
    project.write_config("mae <= 6", "r2 >= 0.9")
    assert project.run_with_report(AGAINST).loosenings == [describe_loosened_limit(5, 6)]


@pytest.fixture(scope="session")
def git_lfs():
    """Require git-lfs. The session scope consumer CI before the `empty_project` fixture unsets it."""
    if not shutil.which("git-lfs"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("git-lfs is not installed, so this was not tested")


@pytest.mark.usefixtures("git_lfs")
def test_predictions_tracked_by_git_lfs(project, monkeypatch):
    project.write_config("mae does not regress", keep_predictions="true")
    project.commit_all()
    project.run_git("lfs", "install", "--local")
    project.run_git("lfs", "track", "*.npz")
    project.run_pytest(UPDATE)
    project.commit_all()
    (path,) = project.path.glob("metrics.baseline/*.npz")
    blob = subprocess.check_output(["git", "show", f"main:metrics.baseline/{path.name}"], cwd=project.path)
    assert blob.startswith(b"version https://git-lfs")
    assert project.run_with_report(AGAINST).statuses == ["passed", "passed"]
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    project.set_parameters(noise=2)
    assert project.run_with_report(AGAINST).statuses == ["failed", "passed"]


@pytest.fixture
def superproject(project):
    """Return a project with configs in its root and in the submodule `models`, which has its own main branch."""
    project.write_config("mae <= 5", "mae <= baseline + 5%", path="models/metrics.yml")
    project.run_pytest(UPDATE)
    project.run_git("-C", "models", "init", "--initial-branch=main")
    commit_submodule(project)
    project.run_git("init", "--initial-branch=main")
    project.run_git(*FILE_PROTOCOL, "submodule", "add", (project.path / "models").as_uri(), "models")
    project.commit_all()
    project.run_git("switch", "--create", "work")
    return project


def commit_submodule(project):
    project.run_git("-C", "models", "add", "--all")
    project.run_git("-C", "models", "commit", "--message=work")


@pytest.mark.parametrize("arguments", [[], ["models"]])
def test_submodule_update_that_loosens_config_fails(superproject, arguments):
    assert superproject.run_with_report(AGAINST, *arguments).ret == 0
    superproject.write_config("mae <= 50", "mae <= baseline + 5%", path="models/metrics.yml")
    commit_submodule(superproject)
    superproject.commit_all()
    result = superproject.run_with_report(AGAINST, "--ignore=metrics.yml", *arguments)
    assert (result.ret, result.loosenings, len(result.report["problems"])) == (1, [describe_loosened_limit(5, 50)], 1)


def test_submodules_baseline_is_read_at_recorded_commit(superproject):
    superproject.set_parameters(noise=1.2)
    assert superproject.run_pytest(UPDATE, ACCEPT).ret == 0
    commit_submodule(superproject)
    assert "FAILED models/metrics.yml::mae_vs_baseline" in superproject.run_pytest(AGAINST).output


def test_config_or_submodule_that_was_removed_fails(superproject):
    (superproject.path / "models/metrics.yml").unlink()
    result = superproject.run_pytest(AGAINST)
    assert (result.ret, result.reason_codes) == (1, ["config_removed"])
    assert result.get_parameters("config_removed")["config"] == "models/metrics.yml"
    (superproject.path / "models").rename(superproject.path / ".removed")
    result = superproject.run_pytest(AGAINST)
    assert (result.ret, result.reason_codes) == (1, ["submodule_removed"])
    assert result.get_parameters("submodule_removed")["submodule"] == "models"


def test_submodule_that_is_not_checked_out_is_named(superproject):
    (superproject.path / "models").rename(superproject.path / ".removed")
    (superproject.path / "models").mkdir()
    result = superproject.run_pytest(AGAINST)
    assert result.ret == 0
    assert result.get_parameters("submodule_not_checked_out")["submodule"] == "models"


def test_submodule_without_recorded_commit_fails(superproject):
    (superproject.path / "models/.git").rename(superproject.path / ".removed")
    superproject.run_git("-C", "models", "init")
    result = superproject.run_pytest(AGAINST)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.usage_error.code == "submodule_commit_unavailable"
    (superproject.path / "models/metrics.yml").unlink()
    result = superproject.run_pytest(AGAINST)
    assert (result.ret, result.reason_codes) == (1, ["submodule_commit_missing"])
    assert superproject.run_pytest(AGAINST, "--ignore=models").ret == 0
