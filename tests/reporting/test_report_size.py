"""The length of the reports, through real pytest processes in a terminal of 80 columns."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "example_project"


def run_pytest(directory, *arguments, bug=""):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--model-quality", *arguments]
    environment = {**os.environ, "BUG": bug, "COLUMNS": "80", "GITHUB_ACTIONS": "", "PYTHONUTF8": "1"}
    environment.pop("CI", None)  # There, pytest does not truncate its short summary.
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, encoding="utf-8", check=False
    )
    return process.returncode, process.stdout.splitlines()


def test_passing_run_fits_22_lines_and_shows_every_metric(tmp_path):
    (tmp_path / "metrics.yml").write_text("checks:\n  - mae <= 10000\n  - mae does not regress anywhere\n")
    (tmp_path / "houses.py").write_bytes((EXAMPLE_DIRECTORY / "houses.py").read_bytes())
    (tmp_path / "conftest.py").write_text("""
import houses, pytest
from pytest_modelquality import Predictions

@pytest.fixture
def predictions():
    features, price, _ = houses.generate_sales(500, seed=2)
    predicted = houses.predict_price(features)
    return Predictions(price, predicted, baseline_pred=predicted + 100, features=features)
""")
    exit_code, lines = run_pytest(tmp_path, "-q")
    assert exit_code == 0
    assert len(lines) <= 22
    assert all(len(line) <= 80 for line in lines)
    assert all(f" {name} " in " ".join(lines) for name in ("rmse", "r2", "mape", "huber", "spearman"))


@pytest.mark.parametrize("bug", ["log", "thousands", "shuffle", "coast", "stale", "flip"])
def test_planted_bug_fits_60_lines_and_300_words(tmp_path, bug):
    exit_code, lines = run_pytest(EXAMPLE_DIRECTORY, "-q", f"--model-quality-report={tmp_path / 'out.md'}", bug=bug)
    lines = [line for line in lines if "out.md" not in line and line != "Wrote"]
    assert exit_code == 1
    assert len(lines) <= 60
    assert all(len(line) <= 80 for line in lines)
    assert any(line.startswith("Likely cause:") for line in lines[:20])
    markdown = (tmp_path / "out.md").read_text(encoding="utf-8")
    visible_text = markdown.partition("<details>")[0]
    assert len(visible_text.split()) <= 300
    assert visible_text.index("Likely cause") < visible_text.index("**Failed:**")
    paragraphs = [line for line in markdown.splitlines() if len(line.split()) > 12 and not line.startswith("|")]
    assert len(paragraphs) == len(set(paragraphs))


def test_planted_bug_fits_75_lines_without_quiet():
    exit_code, lines = run_pytest(EXAMPLE_DIRECTORY, "--no-header", "-p", "no:randomly", bug="stale")
    assert exit_code == 1
    assert len(lines) <= 75


def test_documented_samples_match_the_example_output():
    samples = re.findall(r"(?s)```text\n(.*?)```", (EXAMPLE_DIRECTORY.parent / "docs/reports.md").read_text("utf-8"))
    output = "\n".join(run_pytest(EXAMPLE_DIRECTORY, bug="stale")[1])
    assert [sample in output for sample in samples] == [True, True]
