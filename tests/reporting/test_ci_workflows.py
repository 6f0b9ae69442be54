"""The workflows of docs/ci.md. They are linted, and their commands run in a clone like the one that CI creates."""

import json
import os
import re
import subprocess
import sys
import textwrap
from importlib.metadata import metadata
from pathlib import Path

import pytest
import yaml

CI_DOCUMENTATION = (Path(__file__).parents[2] / "docs" / "ci.md").read_text("utf-8")
GITHUB_WORKFLOW, COMMENT_STEP, GITLAB_PIPELINE = re.findall(r"```yaml\n(.*?)```", CI_DOCUMENTATION, re.DOTALL)
GITHUB_STEPS = yaml.safe_load(GITHUB_WORKFLOW)["jobs"]["model-quality"]["steps"]
GITLAB_JOB = yaml.safe_load(GITLAB_PIPELINE)["model-quality"]
CONFTEST = "import pytest\n\n@pytest.fixture\ndef predictions():\n    return [1, 2, 3, 4], [2, 3, 4, 5]\n"


def test_actionlint_accepts_the_workflow(require_executable):
    def run_actionlint(workflow):
        return subprocess.run([require_executable("actionlint"), "-"], input=workflow, capture_output=True, text=True)

    result = run_actionlint(GITHUB_WORKFLOW + textwrap.indent(COMMENT_STEP, " " * 6))
    assert (result.returncode, result.stdout) == (0, "")
    # actionlint knows the inputs of an action only up to the version that it was released with.
    known_versions = GITHUB_WORKFLOW.replace("@v7", "@v6")
    assert run_actionlint(known_versions).returncode == 0
    assert "fetch-deep" in run_actionlint(known_versions.replace("fetch-depth", "fetch-deep")).stdout


def test_github_workflow_reports_to_merge_queues():
    assert set(yaml.load(GITHUB_WORKFLOW, yaml.BaseLoader)["on"]) == {"pull_request", "merge_group"}


def test_recipes_use_the_required_python_version():
    version = metadata("pytest-modelquality")["Requires-Python"].removeprefix(">=")
    assert (GITHUB_STEPS[1]["with"]["python-version"], GITLAB_JOB["image"]) == (version, f"python:{version}")


def evaluate_gitlab_rules(rules, variables):
    """Return whether the first matching rule creates a pipeline."""
    for rule in rules:
        terms = re.findall(r'\$(\w+)(?: == "(\w+)")?', rule.get("if", ""))
        if all(variables.get(name) == value if value else name in variables for name, value in terms):
            return rule.get("when") != "never"
    return False


@pytest.mark.parametrize(
    ("source", "variables", "expected"),
    [
        ("merge_request_event", ["CI_OPEN_MERGE_REQUESTS"], True),
        ("push", ["CI_COMMIT_BRANCH", "CI_OPEN_MERGE_REQUESTS"], False),
        ("push", ["CI_COMMIT_BRANCH"], True),
        ("push", ["CI_COMMIT_TAG"], True),
        ("schedule", ["CI_COMMIT_BRANCH", "CI_OPEN_MERGE_REQUESTS"], True),
    ],
)
def test_gitlab_creates_one_pipeline_per_merge_request_and_keeps_the_others(source, variables, expected):
    rules = yaml.safe_load(GITLAB_PIPELINE)["workflow"]["rules"]
    assert evaluate_gitlab_rules(rules, {"CI_PIPELINE_SOURCE": source, **dict.fromkeys(variables, "x")}) == expected


MOCK_GH = """#!/bin/sh
if [ "$2" = --paginate ]; then jq "$5" comments.json; else echo "$4 $5" > request.txt; fi
"""
REPORT_COMMENT = "<!-- model-quality -->\nold report"


@pytest.mark.parametrize(
    ("comments", "expected"),
    [
        ([("github-actions[bot]", "coverage report")], "POST repos/o/r/issues/7/comments"),
        ([("reviewer", REPORT_COMMENT)], "POST repos/o/r/issues/7/comments"),
        (
            [("github-actions[bot]", REPORT_COMMENT), ("github-actions[bot]", "coverage")],
            "PATCH repos/o/r/issues/comments/1",
        ),
    ],
)
def test_comment_step_edits_only_its_own_comment(require_executable, tmp_path, comments, expected):
    (tmp_path / "gh").write_text(MOCK_GH)
    (tmp_path / "gh").chmod(0o755)
    (tmp_path / "model-quality.md").write_text("new report")
    response = [{"id": index, "user": {"login": user}, "body": body} for index, (user, body) in enumerate(comments, 1)]
    (tmp_path / "comments.json").write_text(json.dumps(response))
    path = os.pathsep.join([str(tmp_path), str(Path(require_executable("jq")).parent), os.environ["PATH"]])
    (step,) = yaml.safe_load(COMMENT_STEP)
    environment = {"PATH": path, "GITHUB_REPOSITORY": "o/r", "PR": "7"}
    subprocess.run(["bash", "-ec", step["run"]], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "request.txt").read_text().strip() == expected
    assert (tmp_path / "comment.md").read_text() == "<!-- model-quality -->\nnew report"


def test_commands_interpolate_no_expression():
    assert not [step for step in [*GITHUB_STEPS, *yaml.safe_load(COMMENT_STEP)] if "${{" in step.get("run", "")]


@pytest.mark.parametrize(
    ("labels", "is_accepted"),
    [("accept-model-change", True), ("a,accept-model-change,b", True), ("no-accept-model-change", False)],
)
def test_gitlab_accepts_only_the_whole_label(labels, is_accepted):
    assert bool(re.search(GITLAB_JOB["rules"][0]["if"].split("/")[1], labels)) == is_accepted


def run_git(directory, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    process = subprocess.run(["git", *settings, *arguments], cwd=directory, check=True, capture_output=True, text=True)
    return process.stdout.strip()


@pytest.fixture
def origin(tmp_path):
    """Create a repository in which the branch `change` loosens a check, and the branch `merge` merges it into main."""
    origin = tmp_path / "origin"
    origin.mkdir()
    run_git(origin, "init", "--initial-branch=main")
    (origin / "conftest.py").write_text(CONFTEST)
    for limit, branch in ((2, "change"), (3, None)):
        (origin / "metrics.yml").write_text(f"checks:\n  - mae <= {limit}\n")
        run_git(origin, "add", ".")
        run_git(origin, "commit", "-m", "Set the limit")
        if branch:
            run_git(origin, "switch", "-c", branch)
    run_git(origin, "commit", "--allow-empty", "-m", "Add an empty commit")
    run_git(origin, "switch", "-c", "merge", "main")
    run_git(origin, "merge", "--no-ff", "change", "-m", "Merge")
    return origin


@pytest.mark.parametrize("accept", ["", "yes"])
@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_loosened_check_fails_unless_accepted(origin, tmp_path, system, accept):
    clone, summary_path = tmp_path / "clone", tmp_path / "summary.md"
    variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "ACCEPT": accept}
    if system == "github":
        run_git(
            tmp_path,
            "clone",
            f"--depth={GITHUB_STEPS[0]['with']['fetch-depth']}",
            "--branch=merge",
            origin.as_uri(),
            clone,
        )
        command = next(step["run"] for step in GITHUB_STEPS if "ACCEPT" in step.get("env", ()))
        variables |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary_path)}
    else:
        run_git(tmp_path, "clone", "--single-branch", "--branch=change", origin.as_uri(), clone)
        (command,) = GITLAB_JOB["script"]
        variables["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = run_git(origin, "merge-base", "main", "change")
    process = subprocess.run(["bash", "-ec", command], cwd=clone, env=variables, capture_output=True, text=True)
    assert process.returncode == (0 if accept else 1), process.stdout + process.stderr
    old_and_new_check = r"mae &lt;= 2</code>.*<code>mae &lt;= 3"
    assert re.search(old_and_new_check, (clone / "model-quality.html").read_text("utf-8"))
    if system == "github":
        assert re.search("`mae <= 2`.*`mae <= 3`", summary_path.read_text("utf-8"))
        assert ("\n::error file=metrics.yml,line=2," in process.stdout) == (not accept)
