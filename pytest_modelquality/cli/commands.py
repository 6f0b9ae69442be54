"""The commands, as adapters over the application layer. Each returns whether nothing failed."""

import argparse
import os
import runpy
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ..aggregation.grouping import is_groupable_feature
from ..application.model_runner import RunOptions, run_model
from ..application.project import ModelRecord, RunMessage
from ..application.project_runner import build_error_record, finalize_run, run_project_model
from ..application.report_writer import (
    has_provenance,
    is_html_report,
    validate_report_paths,
    write_github_summary,
    write_unfinished_reports,
)
from ..application.setting_inference import infer_input
from ..config.keywords import read_keywords
from ..config.model_config import ModelConfig
from ..data.batch import PredictionBatch
from ..exceptions import ModelQualityError
from ..io.progress import create_stderr_progress
from ..io.raw_batch import FileSource
from ..model_id import ModelId
from ..reasons import Reason
from ..reporting.terminal import render_failures, render_model_error, render_run
from ..reporting.terminal_lines import StyledLine
from ..reporting.text_width import get_text_width
from ..results import ModelResult, RunResult
from .arguments import read_settings
from .console import print_lines
from .hints import describe_as_options, reword_for_options
lazy from ..application.history import load_history
lazy from ..application.initial_config import create_initial_project, find_initial_path
lazy from ..application.initial_limits import list_comparison_metrics, propose_checks
lazy from ..application.project import load_project
lazy from ..reporting.history import render_history


def run_command(namespace: argparse.Namespace) -> bool:
    report_paths = list(dict.fromkeys(getattr(namespace, "report", ())))
    for path in report_paths:
        if any(path.resolve() == Path(getattr(namespace, key, "")).resolve() for key in ("file", "old_file")):
            raise ModelQualityError(f"The report {path} would overwrite the predictions.", code="report_is_input")
    validate_report_paths(report_paths)
    write_unfinished_reports(report_paths)
    for name in namespace.imports:
        _import_metrics(name)
    match namespace.command:
        case "init":
            return _write_config(namespace)
        case "history":
            return _print_history(namespace)
        case _:
            return _check_file(namespace, report_paths)


def _import_metrics(name: str) -> None:
    sys.path.insert(0, os.getcwd())
    try:
        runpy.run_path(name) if name.endswith(".py") else import_module(name)
    except ModelQualityError:
        raise
    except (Exception, SystemExit) as error:
        raise ModelQualityError(
            f"--import={name} raised {type(error).__name__}: {error}", code="import_failed"
        ) from None


def _read_model(namespace: argparse.Namespace, checks: Sequence[str]) -> ModelConfig:
    settings = read_settings(namespace) | {"warn": namespace.warn}
    files = {key: settings.pop(key) for key in list(settings) if key.endswith("_file")}
    if namespace.command == "compare":
        files["baseline_file"] = namespace.old_file
    if "baseline_file" in files and Path(files["baseline_file"]).resolve() == Path(namespace.file).resolve():
        subject = "OLD and NEW" if namespace.command == "compare" else "FILE and --baseline-file"
        summary = f"{subject} are the same file, so the model would be its own baseline."
        raise ModelQualityError(summary, code="prediction_is_baseline")
    return read_keywords(checks, settings, Path.cwd())._replace(file=namespace.file, **files)


def _check_file(namespace: argparse.Namespace, report_paths: Sequence[Path]) -> bool:
    """Run `check` or `compare`."""
    model, verbosity = _read_model(namespace, namespace.checks), namespace.verbose - namespace.quiet
    plots = any(map(is_html_report, report_paths))
    options = RunOptions(
        verbose=verbosity > 0,
        plots=plots,
        progress=create_stderr_progress(has_own_line=True),
        fingerprint=any(map(has_provenance, report_paths)),
    )
    messages: list[RunMessage] = []
    try:
        # The positive class comes from the old model alone: the new one's scores may be flipped.
        inferred_source = FileSource(model.baseline_file or namespace.file, Path.cwd())
        inferred = infer_input(inferred_source, model.input_options, with_positive=model.baseline_file is not None)
        messages += _describe_inference(inferred.settings)
        if namespace.command == "compare" and not namespace.checks and inferred.batch:
            model = _read_model(namespace, _propose_comparison(inferred.batch))
        run = run_model(
            model._replace(input_options=inferred.options), FileSource(namespace.file, Path.cwd()), None, options
        )
        record = ModelRecord(run.result._replace(source=namespace.file))
    except ModelQualityError as error:
        record = build_error_record(ModelResult(ModelId(model.name), source=namespace.file), reword_for_options(error))
    if not (record.result.checks or record.result.error):
        example = next((check.text for check in propose_checks(record.result)), "mae <= 10000")
        messages.append(Reason("no_checks_given", {"check": example}))
    return _print_run(finalize_run([], [record], options, report_paths, messages=messages), verbosity)


def _describe_inference(settings: Mapping[str, Any]) -> Iterator[Reason]:
    if settings:
        yield Reason("settings_inferred", {"options": describe_as_options(settings)})


def _propose_comparison(batch: PredictionBatch) -> list[str]:
    has_features = any(is_groupable_feature(batch, name) for name in batch.features)
    main_check, *other_checks = (f"{name} does not regress" for name in list_comparison_metrics(batch))
    return [f"{main_check} anywhere" if has_features else main_check, *other_checks]


def _print_run(run: RunResult, verbosity: int = 0) -> bool:
    (model,), width = run.models, get_text_width()
    if model.error:
        print_lines(render_model_error(f"ERROR: {model.error_summary}", model.error_details, width), sys.stderr)
        print_lines(render_run(run._replace(models=()), width, verbosity), sys.stderr)
    else:
        failures = render_failures(model, width, verbosity)
        print_lines([*failures, *([StyledLine()] if failures else []), *render_run(run, width, verbosity)], sys.stdout)
    for command in write_github_summary(run, Path.cwd()):
        print(command.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
    return run.passed is not False


def _find_config(namespace: argparse.Namespace) -> tuple[Path, str]:
    """Return the config's absolute path and its path for messages."""
    path: Path = namespace.config or find_initial_path(Path())
    return path.absolute(), path.as_posix()


def _write_config(namespace: argparse.Namespace) -> bool:
    path, display_path = _find_config(namespace)
    settings: Mapping[str, Any] = {"file": namespace.file, **read_settings(namespace)}
    settings = {
        key: Path(os.path.relpath(value, path.parent)).as_posix() if key.endswith("file") else value
        for key, value in settings.items()
    }
    project = create_initial_project(path, display_path, settings)
    options = RunOptions(init=True, progress=create_stderr_progress(has_own_line=True))
    source = FileSource(settings["file"], path.parent)
    record = run_project_model(project, project.config.models[0], source, options, reword_error=reword_for_options)
    inferred_settings = record.initial_config.inferred_settings if record.initial_config else {}
    run = finalize_run([project], [record], options, messages=_describe_inference(inferred_settings))
    if record.result.error:
        run = run._replace(problems=())  # The error names the options to add.
    return _print_run(run._replace(models=(record.result._replace(metrics=(), deferred_metrics=()),)))


def _print_history(namespace: argparse.Namespace) -> bool:
    project = load_project(*_find_config(namespace))
    print_lines(render_history(load_history(project.config, namespace.model), get_text_width()), sys.stdout)
    return True
