"""The optional parts of a result: causes, worst rows and plots. An exception here never changes an outcome."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.streaming import LoadedPredictions
from ..baselines.provider import BaselineProvider
from ..checks.outcomes import CheckOutcome
from ..config.model_config import ModelConfig
from ..diagnostics.findings import Findings
from ..diagnostics.inputs import DiagnosticInputs
from ..reasons import Reason
from ..reporting.run_messages import format_run_message
from ..results import ModelResult, TextTable
lazy from ..diagnostics import diagnosis, error_tables
lazy from ..diagnostics.outputs import find_output_causes
lazy from ..diagnostics.run_selection import restrict_to_run, select_runs
lazy from ..reporting import run_notes
lazy from ..reporting.causes import format_findings
lazy from ..reporting.causes.error_tables import build_confusion_table, build_worst_row_table
lazy from ..reporting.model_notes import format_cluster_note
lazy from ..reporting.plots import build_plot_data
lazy from ..reporting.queries import build_worst_query_table
lazy from ..reporting.series import build_worst_series_table
lazy from ..reporting.worst_outputs import build_worst_output_table


def add_investigation(
    result: ModelResult,
    model: ModelConfig,
    outcomes: Sequence[CheckOutcome],
    evaluators: EvaluatorSet,
    baseline: BaselineProvider,
    predictions: LoadedPredictions,
    with_plots: bool,
) -> ModelResult:
    """Return `result` with the diagnosis of any violated check and, if `with_plots`, the plot data."""
    warnings: list[str] = []

    def run_step[T](step_name: str, step: Callable[[], T], fallback: T) -> T:
        try:
            return step()
        except Exception as error:  # Only the type is reported, because the message may hold row values.
            logging.getLogger(__name__).debug("%s failed", step_name, exc_info=True)
            parameters = {"step": step_name, "exception": type(error).__name__}
            warnings.append(format_run_message(Reason("investigation_failed", parameters)))
            return fallback

    baseline_run_count, selection = evaluators.baseline_run_count, None
    if max(evaluators.run_count, baseline_run_count) > 1:
        selection = run_step("selecting a run", lambda: select_runs(outcomes), None)
        if selection is None:
            return result._replace(notes=(*result.notes, *warnings))
        evaluators = selection.select_evaluators(evaluators)

    sample = run_step("row sampling", lambda: predictions.draw_sample(evaluators), None)
    if sample is not None:
        if evaluators.batch is None or len(evaluators.batch.features) < len(sample.batch.features):
            # The notes were built without these features.
            note = run_step(
                "the search for clusters", lambda: format_cluster_note(sample.batch, sample.population_size), ""
            )
            result = result._replace(notes=tuple(filter(None, dict.fromkeys((*result.notes, note)))))
        inputs = DiagnosticInputs(model, outcomes, evaluators, sample, baseline, predictions.compute_feature_digests)
        findings = Findings()
        if any(outcome.is_violated and not outcome.check.metric.definition.is_gap for outcome in outcomes):
            find_causes = find_output_causes if evaluators.schema.target.output_names else diagnosis.find_causes
            findings = run_step(
                "the search for a cause",
                lambda: find_causes(restrict_to_run(inputs, selection) if selection else inputs),
                findings,
            )
            tables = (
                run_step(f"listing the worst {subject}", partial(build_table, inputs), None)
                for subject, build_table in _iter_table_builders(evaluators)
            )
            result = result._replace(
                worst_rows=next(filter(None, tables), None),
                confusion_matrix=run_step("the confusion matrix", lambda: build_confusion_table(inputs), None),
                diagnosis=run_step("formatting the diagnosis", lambda: format_findings(findings), result.diagnosis),
                explained_check_id=error_tables.find_explained_outcome(outcomes).check.id,
            )
            if selection:
                note = run_notes.describe_diagnosed_run(selection, predictions.run_labels, baseline_run_count)
                observations = (*result.diagnosis.observations, note)
                result = result._replace(diagnosis=result.diagnosis._replace(observations=observations))
        if with_plots:
            plots = run_step("plotting", lambda: build_plot_data(inputs, findings), None)
            if plots and selection:
                plots["note"] = f"{run_notes.describe_plotted_run(selection, predictions.run_labels)} {plots['note']}"
            result = result._replace(plots=plots)
    elif not warnings:
        result = result._replace(diagnosis=format_findings(Findings(observations=(Reason("sample_unavailable"),))))
    return result._replace(notes=(*result.notes, *warnings))


def _iter_table_builders(
    evaluators: EvaluatorSet,
) -> Iterator[tuple[str, Callable[[DiagnosticInputs], TextTable | None]]]:
    """Yield the subject and the builder of each table of worst cases that suits the task, in order of preference."""
    target = evaluators.schema.target
    if target.is_forecast and "series_id" in evaluators.schema.roles:
        yield "series", build_worst_series_table
    if target.is_ranking:
        yield "queries", build_worst_query_table
    elif target.output_names:
        yield "outputs", build_worst_output_table
    else:
        yield "rows", build_worst_row_table
