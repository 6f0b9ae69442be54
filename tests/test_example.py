"""The example project, and a real model on real data, through real pytest processes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "example_project"
BUGS = re.findall(r"(?m)^\| `([a-z]+)` \|.*\| `(\w+)` \|$", (EXAMPLE / "README.md").read_text())


def run_project(directory, report, bug):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--model-quality-report={report}"]
    environment = {**os.environ, "BUG": bug, "GITHUB_ACTIONS": ""}
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, check=False)
    return process.returncode, json.loads(report.read_text())["models"]


def test_example_passes_against_its_committed_baseline(tmp_path):
    exit_code, models = run_project(EXAMPLE, tmp_path / "out.json", "")
    assert exit_code == 0
    assert [check["status"] for model in models for check in model["checks"]] == ["passed"] * 9
    assert len(BUGS) == 8


@pytest.mark.parametrize(("bug", "cause"), BUGS)
def test_planted_bug_fails_with_the_documented_cause(tmp_path, bug, cause):
    exit_code, models = run_project(EXAMPLE, tmp_path / "out.json", bug)
    assert exit_code == 1
    assert [model["causes"][0]["kind"] for model in models if not model["passed"]] == [cause]


def test_scikit_learn_model_on_diabetes_data(tmp_path):
    (tmp_path / "metrics.yml").write_text("checks:\n  - r2 >= 0.3\n  - mae <= dummy - 15%\n")
    (tmp_path / "conftest.py").write_text("""
import os, pytest
from sklearn import datasets, linear_model, model_selection, preprocessing

@pytest.fixture
def predictions():
    X, X_test, y, y_test = model_selection.train_test_split(*datasets.load_diabetes(return_X_y=True), random_state=0)
    scaler = preprocessing.StandardScaler().fit(y[:, None])
    scaled = linear_model.Ridge(0.1).fit(X, scaler.transform(y[:, None])).predict(X_test).reshape(-1, 1)
    return y_test, scaled if os.environ["BUG"] else scaler.inverse_transform(scaled)
""")
    assert run_project(tmp_path, tmp_path / "out.json", "")[0] == 0
    exit_code, (model,) = run_project(tmp_path, tmp_path / "out.json", "never scaled back")
    assert (exit_code, model["causes"][0]["kind"]) == (1, "standardized")
