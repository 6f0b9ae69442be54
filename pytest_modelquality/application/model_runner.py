"""Run one model: load its predictions, run its checks, and on request build its result or its baseline."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.loading import load_predictions
from ..aggregation.plan import AccumulationPlan, build_plan
from ..aggregation.requests import DUMMY, MetricRequest
from ..aggregation.schema import describe_batch
from ..aggregation.streaming import LoadedPredictions
from ..baselines.provider import BaselineProvider
from ..baselines.resolution import SourceBaseline, resolve_baseline
from ..checks.outcomes import CheckOutcome
from ..checks.runner import iter_metric_requests, run_checks
from ..config.checks import OVERALL
from ..config.model_config import ModelConfig
from ..data.batch import BASELINE, PredictionBatch
from ..data.digest_level import DigestLevel
from ..exceptions import InputModifiedError, ModelQualityError
from ..io.progress import Progress
from ..io.raw_batch import FileSource
from ..metrics.forecasts import CROSSING_RATE
from ..model_id import ModelId
from ..reasons import Reason
from ..reporting import metric_summary
from ..results import FAILING_STATUSES, MIN_PUBLIC_ROW_COUNT, ModelResult, RowOverlap, Status
lazy from ..baselines.anywhere_columns import find_removed_columns, list_anywhere_columns
lazy from ..baselines.baseline_source import attach_baseline_source, load_in_memory
lazy from ..baselines.builder import build_baseline
lazy from ..baselines.replay import load_baseline_as_candidate
lazy from ..baselines.row_identity import get_row_digest
lazy from ..baselines.serialization import Baseline
lazy from ..baselines.store import BaselineStore
lazy from ..checks.eased_limits import find_eased_limit
lazy from ..checks.updates import adjust_for_update
lazy from ..data.cells import find_rare_labels
lazy from ..reporting.check_messages import add_message
lazy from ..reporting.check_results import build_check_result, build_same_rows_result
lazy from ..reporting.interpretations import iter_interpretation_requests
lazy from ..reporting.messages import build_message, format_allowed_row_change, shorten_repeated_row_changes
lazy from ..reporting.model_notes import build_model_notes
lazy from .investigation import add_investigation


class RunOptions(NamedTuple):
    update: bool = False  # The run records baselines.
    accept: bool = False  # A worse model or a loosened config is allowed.
    init: bool = False  # The run writes an initial config.
    verbose: bool = False  # The summary includes expensive metrics.
    plots: bool = False  # The result includes plot data.
    progress: Progress | None = None
    fingerprint: bool = False  # The result includes the fingerprint of the rows.


DEFAULT_OPTIONS = RunOptions()


def run_model(
    config: ModelConfig,
    source: Any,
    baseline_store: BaselineStore | None = None,
    options: RunOptions = DEFAULT_OPTIONS,
    parameter_id: str | None = None,
    baseline_source: Any = None,
) -> ModelRun:
    """Load the predictions in `source` and run the checks of `config` on them.

    Args:
        source: Anything that a fixture may return, or a `FileSource`.
        parameter_id: The id of the fixture's parameter. Each parameter has its own baseline.
        baseline_source: Another model's predictions, in the same forms. It defaults to `config.baseline_file`.
    """
    base_directory = baseline_store.path.parent if baseline_store else Path.cwd()
    if config.history_file is not None:
        config = config._replace(history=FileSource(config.history_file, base_directory))
    if config.baseline_file is not None:
        if baseline_source is not None:
            raise ModelQualityError("Give `baseline` or `baseline_file`, not both.", code="conflicting_baselines")
        baseline_source = FileSource(config.baseline_file, base_directory)
    return ModelRun(ModelId(config.name, parameter_id), config, source, baseline_store, options, baseline_source)


class ModelRun:
    """The check outcomes of one model. The constructor computes them; everything else is computed on first use."""

    def __init__(
        self,
        model_id: ModelId,
        config: ModelConfig,
        source: Any,
        store: BaselineStore | None,
        options: RunOptions,
        baseline_source: Any = None,
    ) -> None:
        self.model_id, self.config, self._store, self._options = model_id, config, store, options
        self._predictions, self._source_baseline = self._load_inputs(source, baseline_source)
        evaluators = self._predictions.evaluators
        if evaluators.schema.is_weighted and not len(evaluators[OVERALL].segments.row_counts):
            summary = "sample_weight is zero in every row, so there is nothing to evaluate."
            raise ModelQualityError(summary, code="zero_total_weight")
        self.baseline, self.evaluators = resolve_baseline(
            store, model_id, self._predictions, config, self._source_baseline
        )
        self.outcomes = list(run_checks(config, self.evaluators, self.baseline))
        if options.update:
            self.outcomes = [
                adjust_for_update(outcome, config, self.evaluators, self.baseline, accept=options.accept)
                for outcome in self.outcomes
            ]
        self._removed_columns: tuple[str, ...] = ()
        if self.baseline.stored and not (options.update and options.accept):
            self._removed_columns = find_removed_columns(config.checks, self.evaluators, self.baseline)
            self.outcomes = list(map(self._apply_removed_columns, self.outcomes))

    def _load_inputs(self, source: Any, baseline_source: Any) -> tuple[LoadedPredictions, SourceBaseline | None]:
        progress = self._options.progress or Progress()
        if isinstance(source, LoadedPredictions):
            return source, None
        if baseline_source is None:
            return load_predictions(source, self.config, self._build_plan, progress, self._select_digest_level()), None
        loaded, batch = load_in_memory(source, self.config, progress)
        return loaded, SourceBaseline(*attach_baseline_source(batch, baseline_source, self.config, progress))

    def _get_stored_baseline(self) -> Baseline | None:
        return self._store.baselines.get(self.model_id) if self._store else None

    def _get_revision_name(self) -> str | None:
        return self._store.revision.name if self._store and self._store.revision else None

    def _select_digest_level(self) -> DigestLevel:
        if self._options.update:
            return DigestLevel.ALL_FEATURES
        stored = self._get_stored_baseline()
        # If a revision's baseline has format 1, the working tree's may still have format 2.
        if stored is None or (stored.format_version == 1 and self._get_revision_name() is None):
            return DigestLevel.ROWS if self._options.fingerprint else DigestLevel.NONE
        return DigestLevel.LOADED_FEATURES if stored.unordered_feature_digests else DigestLevel.ROWS

    def _apply_removed_columns(self, outcome: CheckOutcome) -> CheckOutcome:
        """Fail an `anywhere` check that no longer sees all of the baseline's columns, unless it failed anyway."""
        if not (self._removed_columns and outcome.check.scope.anywhere) or outcome.status in FAILING_STATUSES:
            return outcome
        parameters = {"columns": self._removed_columns, "revision": self._get_revision_name()}
        status: Status = "failed" if outcome.check.is_gating else "warned"
        return CheckOutcome(outcome.check, status, reason=Reason("anywhere_columns_removed", parameters))

    def resolve_other_baseline(self, store: BaselineStore) -> BaselineProvider:
        """Return the baseline that this run's input would have in `store`."""
        return resolve_baseline(store, self.model_id, self._predictions, self.config, self._source_baseline)[0]

    def replay_baseline(self, store: BaselineStore) -> ModelRun | None:
        """Return a run of the same checks, against this run's store, whose candidate is the predictions in `store`.

        It has the rows that this run shares with that baseline, and all of that baseline's training runs.
        Return None if the baseline has no predictions or `resolve_baseline` would not attach them.
        """
        other = self.resolve_other_baseline(store)
        if not other.has_stored_predictions or other.evaluators is None or other.evaluators.batch is None:
            return None
        loaded = load_baseline_as_candidate(other.evaluators.batch, self.config.bins)
        return ModelRun(self.model_id, self.config, loaded, self._store, DEFAULT_OPTIONS)

    def _build_plan(self, first_batch: PredictionBatch) -> AccumulationPlan:
        """Request everything that the checks and the result may need, because a stream is read only once."""
        schema, config = describe_batch(first_batch), self.config
        requests = [
            request for check in config.checks for request in iter_metric_requests(check, with_standard_errors=True)
        ]
        for check in config.checks:
            requests += metric_summary.iter_summary_requests(check.metric, schema)
            requests.append(MetricRequest(check.metric, relative_to=BASELINE, with_standard_error=True))
            requests += iter_interpretation_requests(schema.target.task.family, check.scope)
        requests.append(MetricRequest(CROSSING_RATE))
        optional_requests: list[MetricRequest] = []
        for metric in metric_summary.list_summary_metrics(schema, config.checks):
            candidates = [
                *metric_summary.iter_summary_requests(metric, schema),
                MetricRequest(metric, model=DUMMY),
            ]
            is_optional = metric.definition.is_expensive and not self._options.verbose
            destination = optional_requests if is_optional else requests
            destination.extend(request for request in candidates if request.uses_moments)
        stored = self._get_stored_baseline()
        needs_fingerprint = stored is not None and stored.format_version == 1
        return build_plan(
            first_batch, config.input_options, config.bins, requests, optional_requests, needs_fingerprint
        )

    def verify_inputs_unmodified(self) -> None:
        """Raise if the caller has modified arrays that were too large to copy."""
        if not self._predictions.is_unmodified():
            raise InputModifiedError(
                "The arrays have changed since they were evaluated. Large arrays are not copied: "
                "read the report before modifying them, or pass copies.",
                code="input_modified",
            )

    @cached_property
    def result(self) -> ModelResult:
        return self.build_result()

    @cached_property
    def fingerprint(self) -> str:
        """The fingerprint of the rows. Empty for a stream that was read without a digest, and for modified arrays."""
        digest = get_row_digest(self._predictions, with_features=False) if self._predictions.is_unmodified() else None
        return digest.fingerprint if digest else ""

    def build_result(self, with_same_rows: bool = False, with_plots: bool = False) -> ModelResult:
        """Return the result with its diagnosis. `with_same_rows` adds a check that the rows are the baseline's."""
        self.verify_inputs_unmodified()
        result = self._summarize_outcomes(with_same_rows)
        if self._options.fingerprint:
            result = result._replace(fingerprint=self.fingerprint)
        with_plots = with_plots or self._options.plots
        if not with_plots and not any(outcome.is_violated for outcome in self.outcomes):
            return result
        outcomes, evaluators = self._select_investigated_rows()
        # A model check has a counterexample. No repair of the predictions would change it.
        outcomes = [outcome for outcome in outcomes if not outcome.check.metric.definition.is_model_check]
        config = self.config._replace(checks=tuple(outcome.check for outcome in outcomes))
        baseline = self.baseline._replace(evaluators=None)  # The diagnosis reruns checks on evaluators of its own.
        return add_investigation(result, config, outcomes, evaluators, baseline, self._predictions, with_plots)

    def _select_investigated_rows(self) -> tuple[list[CheckOutcome], EvaluatorSet]:
        """Return outcomes that all have the same rows, with their evaluators. A regression takes precedence."""
        shared_evaluators = self.baseline.evaluators
        if shared_evaluators is None or shared_evaluators is self.evaluators:
            return self.outcomes, self.evaluators
        baseline_outcomes = [outcome for outcome in self.outcomes if outcome.check.requires_baseline]
        if any(outcome.is_violated for outcome in baseline_outcomes):
            return baseline_outcomes, shared_evaluators
        return [outcome for outcome in self.outcomes if not outcome.check.requires_baseline], self.evaluators

    def _summarize_outcomes(self, with_same_rows: bool) -> ModelResult:
        config, evaluators, baseline, schema = self.config, self.evaluators, self.baseline, self.evaluators.schema
        summary_metrics, deferred_metrics = metric_summary.partition_by_cost(
            evaluators, config.checks, self._options.verbose
        )
        # Plan these first, so that they share the summary's pass over the rows.
        for check in (outcome.check for outcome in self.outcomes if outcome.status != "passed"):
            evaluators.plan_requests([MetricRequest(check.metric, check.scope.ungrouped)])
            evaluators.plan_requests(iter_interpretation_requests(schema.target.task.family, check.scope))
        summary_metrics = metric_summary.remove_overridden(summary_metrics, config.checks)
        metrics = metric_summary.summarize_metrics(evaluators, summary_metrics, baseline, config.checks)
        checks = [build_check_result(outcome, evaluators, baseline) for outcome in self.outcomes]
        row_overlap = self._summarize_overlap()
        if with_same_rows:
            same_rows = build_same_rows_result(baseline, schema.row_count, self._get_revision_name())
            if baseline.has_changed_rows and not baseline.is_incompatible:
                same_rows = same_rows._replace(summary=format_allowed_row_change(schema.row_count, row_overlap))
            if not baseline.is_incompatible and (reason := find_eased_limit(config.checks, baseline, schema.target)):
                same_rows = add_message(same_rows._replace(status="failed"), reason.code, build_message(reason))
            checks.append(same_rows)
        if baseline.is_incompatible:
            checks = list(shorten_repeated_row_changes(checks))
        notes: tuple[str, ...] = ()
        if not self._options.update:
            notes = tuple(build_model_notes(config, self.outcomes, checks, metrics, evaluators, baseline))
        rare_class_labels: tuple[str, ...] = ()
        if schema.target.is_multilabel and evaluators.batch is not None:
            rare_class_labels = find_rare_labels(evaluators.batch, MIN_PUBLIC_ROW_COUNT)
        elif schema.target.is_classification:
            rare_class_labels = evaluators[OVERALL].find_rare_classes(MIN_PUBLIC_ROW_COUNT)
        return ModelResult(
            self.model_id,
            task="multilabel" if schema.target.is_multilabel else schema.target.task.family,
            is_forecast=schema.target.is_forecast,
            row_count=schema.row_count,
            checks=tuple(checks),
            metrics=metrics,
            deferred_metrics=tuple(metric.key for metric in deferred_metrics),
            notes=notes,
            rare_class_labels=rare_class_labels,
            run_count=evaluators.run_count,
            baseline_run_count=self._count_baseline_runs(),
            row_overlap=row_overlap,
        )

    def _count_baseline_runs(self) -> int:
        """Return the number of runs with predictions or, if only values are stored, of several runs behind them."""
        baseline = self.baseline
        if run_count := (baseline.evaluators or self.evaluators).baseline_run_count:
            return run_count
        run_count = baseline.stored.run_count if baseline.stored and baseline.stored_values else 0
        return run_count if run_count > 1 else 0

    def _summarize_overlap(self) -> RowOverlap | None:
        match, batch = self.baseline.overlap, self._predictions.evaluators.batch
        if match is None or batch is None:
            return None
        overlap = RowOverlap(match.shared_count, match.added_count, match.removed_count)
        added_evaluators = EvaluatorSet(batch.take(match.added_indices), self.evaluators.bins)
        if not (match.added_count and len(added_evaluators[OVERALL].segments.row_counts)):  # Or their weights are 0.
            return overlap
        metrics = list(dict.fromkeys(check.metric for check in self.config.checks))
        metrics = [metric for metric in metrics if not metric.definition.reads_baseline]
        return overlap._replace(
            added_metrics=metric_summary.summarize_metrics(added_evaluators, metrics, BaselineProvider())
        )

    def find_rejection(self) -> Reason | None:
        """Return why the model may not become the baseline, or None if it may."""
        failures = [outcome for outcome in self.outcomes if outcome.status in FAILING_STATUSES]
        for outcome in failures:
            if outcome.reason and outcome.reason.code == "anywhere_columns_removed":
                continue
            is_acceptable = outcome.check.requires_baseline and (outcome.is_regression or outcome.is_baseline_missing)
            if not is_acceptable:
                return Reason("check_not_passed", {"check": outcome.check.text})
        if failures and self._removed_columns and any(outcome.check.scope.anywhere for outcome in failures):
            return Reason("anywhere_columns_removed", {"columns": self._removed_columns})
        return Reason("worse_than_baseline") if failures else None

    def build_baseline(self) -> tuple[Baseline, Mapping[str, bytes]]:
        """Return the new baseline, and its prediction files by name."""
        metrics, _ = metric_summary.partition_by_cost(self.evaluators, self.config.checks, verbose=False)
        # A removed column stays in the baseline until its removal is accepted.
        anywhere_columns = list_anywhere_columns(self.config.checks, self.evaluators).union(self._removed_columns)
        return build_baseline(
            self.model_id,
            self.config,
            self._predictions,
            self.evaluators,
            metrics,
            anywhere_columns=anywhere_columns,
            is_supplied=self._predictions.evaluators.schema.has_baseline or self._source_baseline is not None,
        )
