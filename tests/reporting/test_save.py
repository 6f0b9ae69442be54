"""`Report.save`, and the commit, version and fingerprint that reports record."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, evaluate

TARGETS = np.arange(100.0)
VERSION = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]["version"]


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    return evaluate((TARGETS, TARGETS * 1000), "mae <= 1")


def run_git(*arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def read_json(path="out.json"):
    return json.loads(Path(path).read_text("utf-8"))


def test_format_follows_suffix(report):
    for path in ("out.json", Path("new/directory/out.md"), "out.HTML"):
        report.save(path)
    saved = read_json()
    assert saved["models"] == [report.to_dict() | {"fingerprint": ANY}]
    assert (saved["passed"], saved["version"], saved["commit"], saved["dirty"]) == (False, VERSION, None, None)
    assert "**Likely cause:**" in Path("new/directory/out.md").read_text("utf-8")
    page = Path("out.HTML").read_text("utf-8")
    assert page.count("<figure") >= 3
    assert saved["models"][0]["fingerprint"] in page


def test_commit_and_uncommitted_changes_are_recorded(report):
    Path("model.py").write_text("first")
    run_git("init")
    run_git("add", ".")
    run_git("commit", "-m", "First")
    commit = run_git("rev-parse", "HEAD")
    report.save("out.json")
    assert (read_json()["commit"], read_json()["dirty"]) == (commit, False)
    Path("model.py").write_text("second version")
    report.save("out.html")
    assert f"{commit}</code>, with uncommitted changes" in Path("out.html").read_text("utf-8")


def test_report_is_written_without_git(report, monkeypatch):
    monkeypatch.setenv("PATH", "")
    report.save("out.json")
    assert read_json()["commit"] is None


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("out.pdf", "unknown_report_format"),
        ("", "unknown_report_format"),
        ("metrics.baseline.json", "report_overwrites_baseline"),
        ("file/out.md", "report_not_written"),
        ("a\0.md", "invalid_report_path"),
        (None, "invalid_report_path"),
    ],
)
def test_invalid_path_is_an_error(report, path, code):
    Path("file").touch()
    with pytest.raises(ModelQualityError) as error:
        report.save(path)
    assert error.value.code == code
    assert [entry.name for entry in Path().iterdir()] == ["file"]


def test_missing_extra_is_named(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ModelQualityError, match=r"\[html\]"):
        report.save("out.html")


def test_markdown_needs_neither_git_nor_fingerprint(report, monkeypatch):
    monkeypatch.setattr(subprocess, "run", None)
    report.save("out.md")
    assert "fingerprint" not in vars(report._run)


def test_fingerprint_depends_on_targets_only(report):
    fingerprints = []
    for other_report in (report, evaluate((TARGETS, TARGETS)), evaluate((TARGETS + 1, TARGETS))):
        other_report.save("out.json")
        fingerprints.append(read_json()["models"][0]["fingerprint"])
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_plugin_records_the_baseline_fingerprint_of_a_stream(pytester):
    pytester.makefile(".yml", metrics="checks: [mae <= 1]")
    pytester.makeconftest("""
import pytest

@pytest.fixture
def predictions():
    return iter([([1.5, 2.5], [1.5, 2.0]), ([3.5], [3.0])])
""")
    assert pytester.runpytest_subprocess("--model-quality-report=out.json").ret == 0
    assert pytester.runpytest_subprocess("--model-quality-update").ret == 0
    assert f'"{read_json()["models"][0]["fingerprint"]}"' in Path("metrics.baseline.json").read_text("utf-8")
