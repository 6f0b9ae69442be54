"""Run a project: call `run_project_model` for each model, then `finalize_run` once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..config.model_config import ModelConfig
from ..exceptions import ModelQualityError
from ..model_id import ModelId
from ..reasons import Reason
from ..reporting.run_messages import format_run_message
from ..results import CheckResult, ModelResult, RunProblem, RunResult
from .model_runner import RunOptions, run_model
from .project import ModelRecord, Project, RunFailure, RunMessage
from .report_writer import write_reports
lazy from .baseline_review import review_update
lazy from .baseline_update import record_baselines
lazy from .history import add_history_plots
lazy from .initial_config import propose_initial_config, write_initial_config
lazy from .revision_comparison import (
    add_revision_values,
    find_baseline_loosening,
    list_comparison_messages,
    requires_same_rows,
    select_baseline_store,
)
lazy from .setting_inference import InferredInput, infer_input


def run_project_model(
    project: Project,
    model: ModelConfig,
    source: Any,
    options: RunOptions,
    parameter_id: str | None = None,
    reword_error: Callable[[ModelQualityError], ModelQualityError] = lambda error: error,
) -> ModelRecord:
    """Run one model of `project` against the baseline that applies to it. Invalid input becomes the record's error."""
    model_id = ModelId(model.name, parameter_id)
    store, store_note = select_baseline_store(project, model_id, options.accept)
    inferred: InferredInput | None = None
    try:
        if options.init:
            # A second key `columns` could not be appended to the config.
            with_columns = bool(project.draft.columns) or not model.input_options.columns
            inferred = infer_input(source, model.input_options, with_columns=with_columns, with_positive=True)
            model = model._replace(input_options=inferred.options)
        run = run_model(model, source, store, options, parameter_id)
        result = run.build_result(with_same_rows=requires_same_rows(project, model, options.accept))
        if options.accept:
            result = add_revision_values(project, run, result)
        notes = (format_run_message(store_note), *result.notes) if store_note else result.notes
        record = ModelRecord(
            result._replace(config_display_path=project.config.display_path, source=model.file or "", notes=notes),
            baseline_loosening=find_baseline_loosening(project, run, options.accept),
        )
        if inferred:
            features = tuple(inferred.batch.features) if inferred.batch else run.evaluators.schema.features
            forecast_roles = run.evaluators.schema.roles if run.evaluators.schema.target.is_forecast else ()
            proposal = propose_initial_config(project.draft, model, inferred.settings, result, features, forecast_roles)
            return record._replace(initial_config=proposal)
        if not options.update:
            return record
        if rejection := run.find_rejection():
            return record._replace(rejection=rejection)
        baseline, prediction_files = run.build_baseline()
        review = review_update(run, baseline, accept=options.accept)
        if isinstance(review, Reason):
            return record._replace(rejection=review)
        return record._replace(baseline=review, prediction_files=prediction_files)
    except ModelQualityError as error:
        return build_error_record(
            ModelResult(model_id, project.config.display_path, model.file or ""), reword_error(error)
        )


def build_error_record(result: ModelResult, error: ModelQualityError) -> ModelRecord:
    """Return the record of a model that could not be evaluated. `result` identifies the model."""
    return ModelRecord(result._replace(error_summary=error.summary, error_details=error.details))


def finalize_run(
    projects: Sequence[Project],
    records: Sequence[ModelRecord],
    options: RunOptions,
    report_paths: Sequence[Path] = (),
    *,
    messages: Iterable[RunMessage] = (),
    config_checks: Iterable[CheckResult] = (),
    format_path: Callable[[Path], str] = str,
) -> RunResult:
    """Write the baselines or the initial config as `options` request, write the reports, and return the result.

    Args:
        messages: The caller's own problems and notes, such as an interruption.
        config_checks: The results of the caller's tests for loosenings, which the summary counts.
        format_path: Returns a report's path as the notes show it.
    """
    run = RunResult(tuple(record.result for record in records), config_checks=tuple(config_checks))
    for project in projects:
        project_records = [
            record for record in records if record.result.config_display_path == project.config.display_path
        ]
        run = _add_messages(run, _finalize_project(project, project_records, options))
    run = _add_messages(run, messages)
    if any(model.plots for model in run.models):
        run = run._replace(models=tuple(add_history_plots(run.models, [project.config for project in projects])))
    try:
        write_reports(report_paths, run, projects[0].config.path.parent if projects else Path())
    except ModelQualityError as error:
        return _add_messages(run, [RunFailure(Reason("error", {"summary": error.summary}))])
    return _add_messages(run, (Reason("report_written", {"path": format_path(path)}) for path in report_paths))


def _finalize_project(project: Project, records: Sequence[ModelRecord], options: RunOptions) -> Iterator[RunMessage]:
    """Write the files of one project that `options` request, and yield its problems and notes."""
    collected_ids = {record.result.model_id for record in records if record.is_collected}
    for message in list_comparison_messages(project, collected_ids, records):
        is_accepted = options.accept and isinstance(message, RunFailure)
        yield Reason("accepted", {"problem": message.reason}) if is_accepted else message
    if disabled_names := [model.name for model in project.config.models if not model.enabled]:
        yield Reason("models_disabled", {"config": project.config.display_path, "models": disabled_names})
    if options.update:
        yield from record_baselines(project, records, options.accept)
    elif options.init:
        yield write_initial_config(project.config, project.draft, records)


def _add_messages(run: RunResult, messages: Iterable[RunMessage]) -> RunResult:
    problems, notes = list(run.problems), list(run.notes)
    for message in messages:
        if isinstance(message, RunFailure):
            problems.append(RunProblem(format_run_message(message.reason), message.config_display_path, message.line))
        else:
            notes.append(format_run_message(message))
    return run._replace(problems=tuple(problems), notes=tuple(notes))
