"""A whole project through the application layer, without pytest's plugin."""

import json
import subprocess
import sys

import pytest

from pytest_modelquality.application.baseline_update import record_baselines
from pytest_modelquality.application.initial_config import create_initial_project, write_initial_config
from pytest_modelquality.application.model_runner import RunOptions, run_model
from pytest_modelquality.application.project import ModelRecord, RunFailure, load_project
from pytest_modelquality.application.project_runner import finalize_run, run_project_model
from pytest_modelquality.config.keywords import read_keywords
from pytest_modelquality.diagnostics import diagnosis
from pytest_modelquality.io.raw_batch import FileSource
from pytest_modelquality.model_id import ModelId
from pytest_modelquality.results import decode_record, encode_record

TARGETS = [10.0, 20.0, 30.0, 40.0]
PAIR = TARGETS, [11.0, 18.0, 33.0, 40.0]

# A minimal adapter. Its arguments are the mode ("update" or a git revision) and the report paths.
ADAPTER = """
import sys
sys.modules.update(pytest=None, _pytest=None, pluggy=None)  # Importing these now raises ImportError.

from pathlib import Path
from pytest_modelquality.io.raw_batch import FileSource
from pytest_modelquality.application.model_runner import RunOptions
from pytest_modelquality.application.project import load_project
from pytest_modelquality.application.project_runner import finalize_run, run_project_model
from pytest_modelquality.application.revision_comparison import compare_with_revision
from pytest_modelquality.baselines.git import find_revision

mode, *report_names = sys.argv[1:]
directory, options = Path.cwd(), RunOptions(update=mode == "update", plots=bool(report_names))
project = load_project(directory / "metrics.yml", "metrics.yml")
if not options.update:
    project = compare_with_revision(project, find_revision(mode, directory, directory))
records = [
    run_project_model(project, model, FileSource(model.file, directory), options) for model in project.config.models
]
run = finalize_run([project], records, options, [directory / name for name in report_names])
sys.exit(0 if run.passed else 10)
"""


def write_project(directory, limit, error):
    """Write a config and synthetic predictions whose MAE is `error`."""
    checks = f"checks:\n  - mae <= {limit}\n  - mae does not regress\n"
    (directory / "metrics.yml").write_text(f"{checks}file: predictions.csv\nkeep_predictions: true\n")
    lines = (f"{target},{target + error}\n" for target in range(100))
    (directory / "predictions.csv").write_text("y_true,y_pred\n" + "".join(lines))


def test_project_is_recorded_compared_and_reported_without_pytest(tmp_path):
    def run_adapter(*arguments):
        return subprocess.run([sys.executable, "-c", ADAPTER, *arguments], cwd=tmp_path, check=False).returncode

    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    write_project(tmp_path, limit=2, error=1)
    assert run_adapter("update") == 0
    baseline = json.loads((tmp_path / "metrics.baseline.json").read_text())["models"]["predictions"]
    assert (baseline["rows"], baseline["metrics"]["mae"]) == (100, 1)
    run_git("init", "--initial-branch=main")
    run_git("add", "--all")
    run_git("commit", "--message=baseline")
    assert run_adapter("main") == 0

    write_project(tmp_path, limit=5, error=3)
    (tmp_path / "metrics.baseline.json").unlink()
    assert run_adapter("main", "report.json", "report.md", "report.html") == 10
    report = json.loads((tmp_path / "report.json").read_text())
    (model,) = report["models"]
    statuses = {check["id"]: check["status"] for check in model["checks"]}
    assert statuses == {"mae": "passed", "mae_does_not_regress": "failed", "same_rows": "passed"}
    assert (model["metrics"]["mae"]["value"], model["metrics"]["mae"]["baseline"]) == (3, 1)
    locations = [(problem["config"], problem["line"]) for problem in report["problems"]]
    assert locations == [("metrics.yml", 2), ("metrics.yml", None)]  # The loosened limit and the deleted baseline.
    assert "mae does not regress" in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def project(tmp_path):
    write_project(tmp_path, limit=2, error=1)
    return load_project(tmp_path / "metrics.yml", "metrics.yml")


def run_only_model(project, source, options, parameter_id=None):
    (model,) = project.config.models
    return run_project_model(project, model, source, options, parameter_id)


def test_outcomes_do_not_depend_on_diagnosis(tmp_path, monkeypatch, suppressed_exceptions):
    def raise_error(inputs):
        raise ZeroDivisionError

    monkeypatch.setattr(diagnosis, "find_causes", raise_error)
    run = run_model(read_keywords(["mae <= 1", "mae <= 2"], {}, tmp_path), PAIR)
    assert [outcome.status for outcome in run.outcomes] == ["failed", "passed"]
    assert not suppressed_exceptions
    assert [check.status for check in run.result.checks] == ["failed", "passed"]
    assert isinstance(suppressed_exceptions.pop(), ZeroDivisionError)


@pytest.mark.parametrize("parameter_id", [None, "", "a[0]", "x at y"])
def test_each_parameter_id_has_its_own_baseline(project, parameter_id):
    options = RunOptions(update=True)
    assert finalize_run([project], [run_only_model(project, PAIR, options, parameter_id)], options).passed
    reloaded_project = load_project(project.config.path, project.config.display_path)
    assert list(reloaded_project.store.baselines) == [ModelId("predictions", parameter_id)]


def test_unchanged_baseline_needs_no_commit(project):
    def list_update_codes():
        reloaded_project = load_project(project.config.path, project.config.display_path)
        record = run_only_model(reloaded_project, PAIR, RunOptions(update=True))
        return [reason.code for reason in record_baselines(reloaded_project, [record], accept=False)]

    assert list_update_codes() == ["baseline_recorded", "commit_files"]
    assert list_update_codes() == ["baseline_recorded"]


def test_invalid_source_gives_error_record_that_is_not_recorded(project, tmp_path):
    record = run_only_model(project, FileSource("missing.csv", tmp_path), RunOptions(update=True))
    (problem,) = record_baselines(project, [record], accept=True)
    assert (record.result.passed, problem.reason.parameters["rejection"].code) == (False, "evaluation_failed")
    assert not project.store.path.exists()


def test_unwritable_report_fails_run_after_other_reports_are_written(project, tmp_path):
    options = RunOptions(update=True)
    paths = [tmp_path / "metrics.yml/report.json", tmp_path / "report.json"]
    run = finalize_run([project], [run_only_model(project, PAIR, options)], options, paths)
    assert (run.passed, len(run.problems), paths[1].exists()) == (False, 1, True)


def test_initial_config_requires_exactly_one_model(tmp_path):
    project = create_initial_project(tmp_path / "metrics.yml", "metrics.yml")
    record = run_only_model(project, PAIR, RunOptions(init=True))
    for records, code in [([], "initial_config_unavailable"), ([record, record], "initial_config_ambiguous")]:
        assert write_initial_config(project.config, project.draft, records) == RunFailure(
            (code, {"config": "metrics.yml"})
        )
    assert write_initial_config(project.config, project.draft, [record]).code == "initial_config_written"
    (model,) = load_project(project.config.path, project.config.display_path).config.models
    assert tuple(check.text for check in model.checks) == record.initial_config.check_texts


@pytest.mark.parametrize("predictions", [PAIR[1], [90.0, 18.0, 33.0, 40.0]], ids=["recorded", "rejected"])
def test_record_survives_serialization(project, predictions):
    record = run_only_model(project, (TARGETS, predictions), RunOptions(update=True, plots=True), "small")
    assert bool(record.prediction_files) != bool(record.rejection)
    assert decode_record(ModelRecord, encode_record(record)) == record
