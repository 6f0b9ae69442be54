"""The history of a baseline, in real git repositories."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_modelquality.reporting.history import format_sparkline


def run_git(*arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit_all(subject):
    run_git("add", "-A")
    run_git("commit", "-m", subject)


@pytest.fixture
def repository(pytester):
    """Four baselines, whose MAE is 10, 8, 12 (accepted) and, on more rows and in another directory, 11."""
    run_git("init")
    pytester.makeini("[pytest]")
    directory = pytester.mkdir("old")
    (directory / "metrics.yml").write_text("file: p.csv\nchecks: [mae <= baseline + 5%, r2 >= 0.5]\n")
    steps = [(10, 50, "First"), (8, 50, "Tune <b>\x1b[2J"), (12, 50, "Accept"), (11, 60, "Move")]
    for error, row_count, subject in steps:
        if subject == "Move":
            directory = directory.rename(pytester.path / "new")
        rows = (f"{10 * index},{10 * index + error * (-1) ** index}\n" for index in range(row_count))
        (directory / "p.csv").write_text("y_true,y_pred\n" + "".join(rows))
        accept = ["--model-quality-accept"] if subject == "Accept" else []
        assert pytester.runpytest("--model-quality-update", *accept).ret == 0
        commit_all(subject)
    return pytester.path


def list_rows(outcome):
    return [line.split()[2:4] for line in outcome.lines if re.match(r" +[0-9a-f]{7,} ", line)]


def test_history_follows_a_move_and_marks_regressions_and_changed_rows(repository, run_command, pytester, monkeypatch):
    outcome = run_command("history", "--config=new/metrics.yml")
    assert (outcome.exit_code, list_rows(outcome)) == (0, [["50", "10"], ["50", "8"], ["50", "12!"], ["60*", "11"]])
    assert "mae ▅▁█▆" in outcome.output
    assert "\x1b" not in outcome.output
    assert run_command("history", "price", "--config=new/metrics.yml").exit_code == 4

    assert pytester.runpytest("--model-quality-report=page.html").ret == 0
    page = (repository / "page.html").read_text()
    assert all(text in page for text in ("History of mae", "History of r2", "accepted regression", "rows changed"))

    run_git("clone", "--depth=2", repository.as_uri(), "clone")
    monkeypatch.chdir("clone/new")
    outcome = run_command("history")
    assert list_rows(outcome) == [["50", "12"], ["60*", "11"]]
    assert "shallow" in outcome.output


def test_history_reads_both_formats_and_names_an_unreadable_version(run_command):
    run_git("init")
    expected_values = []
    for name in ("format-1", "format-2"):
        Path("metrics.baseline.json").write_text("<<<<<<< HEAD")
        commit_all("Conflict")
        shutil.copytree(Path(__file__).parents[1] / "baselines" / name, ".", dirs_exist_ok=True)
        expected_values.append(
            json.loads(Path("metrics.baseline.json").read_text())["models"]["price"]["metrics"]["mae"]
        )
        commit_all(name)
    outcome = run_command("history", "price")
    values = [float(value.rstrip("!").replace(",", "")) for _, value in list_rows(outcome)]
    assert values == pytest.approx(expected_values, rel=1e-3)
    assert "cannot be read" in outcome.output


def test_history_without_commits_or_repository(run_command, monkeypatch, pytester):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(pytester.path.parent))
    Path("metrics.yml").write_text("checks: [mae <= 1]")
    assert run_command("history").exit_code == 4
    run_git("init")
    assert "No commit has a baseline" in run_command("history").output


@pytest.mark.parametrize(("values", "expected"), [([3, 3], "▁▁"), ([None, -1e308, 1e308], " ▁█"), ([None], " ")])
def test_sparkline_of_degenerate_values(values, expected):
    assert format_sparkline(values) == expected
