"""Evaluation of models with several training runs, by combining the evaluators of single runs."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, override

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, MODEL_KEYS, ModelKey, PredictionBatch
from ..data.runs import are_runs_identical, get_runs, select_outputs
from ..exceptions import ModelQualityError
from ..inference.confidence_intervals import ConfidenceInterval, SamplingError
from ..inference.paired_tests import PairedTest
from ..inference.run_variance import (
    RunSpread,
    add_run_variance,
    combine_intervals,
    combine_paired_tests,
    compute_run_mean,
    list_cross_pairs,
    list_within_pairs,
)
from ..metrics.definition import BoundMetric
from ..reasons import Reason
from .binning import BinEdges
from .clustered_rows import ClusteredRows
from .confusion import ConfusionCells, ConfusionCounts
from .estimates import GroupedEstimate
from .evaluator import GroupedEvaluator
from .grouping import GroupedRows
from .requests import MetricRequest
from .row_accumulator import RowAccumulator
from .schema import InputSchema, describe_batch
from .segments import Segments
lazy from .output_evaluator import OutputEvaluator


class _Run(NamedTuple):
    model: ModelKey
    run_index: int


class _PairClusters(ClusteredRows):
    """The rows of one pair of runs, with the sampling units that were computed once for all runs."""

    def __init__(self, all_runs: ClusteredRows, grouped_rows: GroupedRows) -> None:
        self._all_runs, self.units = all_runs, all_runs.units
        self.grouped_rows, self.batch = grouped_rows, grouped_rows.batch

    @property
    @override
    def row_ranks(self) -> Array:
        return self._all_runs.row_ranks


class _PairRows(RowAccumulator):
    """The rows with one run as the candidate and another as the baseline. All pairs share the grouping."""

    def __init__(self, all_runs: RowAccumulator, bins: BinEdges, first: _Run, second: _Run | None) -> None:
        self._all_runs, self._runs = all_runs, (first, second)
        batch = self._select_pair(all_runs.batch)
        super().__init__(describe_batch(batch), bins)
        self.update(batch)

    @override
    def group_rows(self, scope: Scope) -> GroupedRows:
        grouped_rows = self._all_runs.group_rows(scope)
        return replace(grouped_rows, batch=self._select_pair(grouped_rows.batch))

    @override
    def cluster_rows(self, scope: Scope) -> ClusteredRows:
        return _PairClusters(self._all_runs.cluster_rows(scope), self.group_rows(scope))

    def _select_pair(self, batch: PredictionBatch) -> PredictionBatch:
        first, second = self._runs
        baseline = None if second is None else get_runs(batch, second.model)[second.run_index]
        return select_outputs(batch, get_runs(batch, first.model)[first.run_index], baseline, first.run_index)


class RunEvaluator(GroupedEvaluator):
    """A value is the mean over runs, and its uncertainty includes the variance between them.

    What does not depend on a model's output, such as the segments, comes from the first run.
    """

    def __init__(self, scope: Scope, schema: InputSchema, rows: RowAccumulator, bins: BinEdges) -> None:
        self._all_runs, self._bins = rows, bins
        self._run_counts = {model: len(get_runs(rows.batch, model)) for model in (*MODEL_KEYS, *schema.models)}
        self._evaluators = [
            self._create_evaluator(scope, *self._get_default_pair(index))
            for index in range(max(self._run_counts.values()))
        ]
        schema = schema._replace(roles=schema.roles | {"run_id"})  # The pivot removed the column.
        super().__init__(scope, schema, _PairRows(rows, bins, *self._get_default_pair(0)))

    @cached_property
    @override
    def segments(self) -> Segments:
        self._validate_scope()
        return self._evaluators[0].segments

    @property
    @override
    def confusion_cells(self) -> ConfusionCells:
        return self._average_cells(CANDIDATE)

    @override
    def count_classes(self, model: ModelKey = CANDIDATE) -> ConfusionCounts:
        return self._average_cells(model).count_classes(model)

    @override
    def plan_request(self, request: MetricRequest) -> None:
        for evaluator in self._get_evaluators(request.model):
            evaluator.plan_request(request)

    @override
    def compute(
        self,
        metric: BoundMetric,
        model: ModelKey = CANDIDATE,
        *,
        relative_to: ModelKey | None = None,
        error_mask: Array | None = None,
    ) -> GroupedEstimate:
        metric = metric.resolve(self.schema.target)
        estimate = super().compute(metric, model, relative_to=relative_to)
        if error_mask is None or not (error_mask.any() and metric.definition.has_interval):
            return estimate

        def compute_errors(evaluator: GroupedEvaluator) -> PairedTest:
            run_estimate = evaluator.compute(metric, model, relative_to=relative_to, error_mask=error_mask)
            return PairedTest(run_estimate.standard_errors, run_estimate.degrees_of_freedom)

        if (model, relative_to) == (CANDIDATE, BASELINE):
            errors = self._combine_pairs(metric, compute_errors)
        else:
            run_errors = [compute_errors(evaluator) for evaluator in self._get_evaluators(model)]
            row_variances = np.mean([errors.standard_errors**2 for errors in run_errors], axis=0)
            run_values = [self.compute_run_values(metric, model)]
            errors = add_run_variance(row_variances, run_errors[0].degrees_of_freedom, run_values)
        return replace(
            estimate,
            errors={
                index: SamplingError(errors.standard_errors[index], errors.degrees_of_freedom[index], np.nan)
                for index in np.flatnonzero(error_mask).tolist()
            },
        )

    def compute_run_values(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> Array:
        """Return a matrix with one row per run of `model` and one column per segment."""
        self._validate_scope(metric.group_columns)
        return np.array([evaluator.compute(metric, model).values for evaluator in self._get_evaluators(model)])

    @override
    def compute_intervals(self, metric: BoundMetric, segment_indices: Sequence[int]) -> list[ConfidenceInterval | None]:
        run_values = self.compute_run_values(metric)
        run_intervals = [
            evaluator.compute_intervals(metric, segment_indices) for evaluator in self._get_evaluators(CANDIDATE)
        ]
        if len(run_intervals) == 1:
            return run_intervals[0]
        return [
            combine_intervals(run_values[:, index].tolist(), list(filter(None, intervals)), metric.definition.range)
            if all(intervals)
            else None
            for index, *intervals in zip(segment_indices, *run_intervals, strict=True)
        ]

    @override
    def run_paired_test(self, metric: BoundMetric, segment_mask: Array) -> PairedTest:
        if not segment_mask.any():
            return self._evaluators[0].run_paired_test(metric, segment_mask)
        return self._combine_pairs(metric, lambda evaluator: evaluator.run_paired_test(metric, segment_mask))

    @override
    def _get_estimate(self, metric: BoundMetric, model: ModelKey) -> GroupedEstimate:
        if (metric, model) not in self._estimates:
            values, evaluators = self.compute_run_values(metric, model), self._get_evaluators(model)

            def get_reason(segment_index: int) -> Reason:
                evaluator = evaluators[np.isnan(values[:, segment_index]).argmax()]
                return evaluator.compute(metric, model).get_reason(segment_index)

            self._estimates[metric, model] = GroupedEstimate(self.segments, compute_run_mean(values), get_reason)
        return self._estimates[metric, model]

    @override
    def _create_group_evaluator(self, scope: Scope) -> GroupedEvaluator:
        return RunEvaluator(scope, self.schema, self._all_runs, self._bins)

    def _combine_pairs(self, metric: BoundMetric, run_test: Callable[[GroupedEvaluator], PairedTest]) -> PairedTest:
        """Apply `run_test` to pairs of single runs, and return the test of the difference between the means."""

        def run_pair_test(first: _Run, second: _Run) -> PairedTest:
            return run_test(self._create_evaluator(self.scope, first, second))

        spreads = []
        for model in MODEL_KEYS:
            values = self.compute_run_values(metric, model)
            if are_runs_identical(get_runs(self._all_runs.batch, model)):
                values = values[:1]  # Copies of one run would make the pooled variance too small.
            variances = [
                np.nan_to_num(run_pair_test(_Run(model, first), _Run(model, second)).standard_errors ** 2)
                for first, second in list_within_pairs(len(values))
            ]
            spreads.append(RunSpread(values, np.mean(variances or [np.zeros(values.shape[1])], axis=0)))
        cross_tests = [
            run_pair_test(_Run(CANDIDATE, first), _Run(BASELINE, second))
            for first, second in list_cross_pairs(*(len(spread.values) for spread in spreads))
        ]
        return combine_paired_tests(cross_tests, spreads)

    def _average_cells(self, model: ModelKey) -> ConfusionCells:
        """Return the cells of all runs of `model`, whose weights sum to those of one run."""
        parts = [evaluator.confusion_cells for evaluator in self._get_evaluators(model)]
        order = np.argsort(np.concatenate([part.segment_indices for part in parts]), kind="stable")

        def concatenate_field(get_field: Callable[[ConfusionCells], Array]) -> Array:
            return np.concatenate(list(map(get_field, parts)))[order]

        return parts[0]._replace(
            segment_indices=concatenate_field(lambda part: part.segment_indices),
            true_classes=concatenate_field(lambda part: part.true_classes),
            predicted_classes={model: concatenate_field(lambda part: part.predicted_classes[model])},
            weights=concatenate_field(lambda part: part.weights) / len(parts),
            weight_norms=concatenate_field(lambda part: part.weight_norms) / len(parts),
        )

    def _get_evaluators(self, model: ModelKey) -> list[GroupedEvaluator]:
        """Return one evaluator per run of `model`. If the input lacks the model, that evaluator raises the error."""
        return self._evaluators[: self._run_counts.get(model) or 1]

    def _get_default_pair(self, index: int) -> tuple[_Run, _Run | None]:
        """Return the runs whose values the evaluator at `index` computes. A model with fewer runs repeats them."""
        baseline_run_count = self._run_counts[BASELINE]
        baseline = _Run(BASELINE, index % baseline_run_count) if baseline_run_count else None
        return _Run(CANDIDATE, index % self._run_counts[CANDIDATE]), baseline

    def _create_evaluator(self, scope: Scope, first: _Run, second: _Run | None) -> GroupedEvaluator:
        rows = _PairRows(self._all_runs, self._bins, first, second)
        return (OutputEvaluator if rows.batch.output_names else GroupedEvaluator)(scope, rows.schema, rows)

    def _validate_scope(self, group_columns: Set[str] = frozenset()) -> None:
        """Raise an error if the scope's rows or segments depend on the run."""
        batch = self._all_runs.batch
        names = self.scope.columns | group_columns
        roles = {batch.column_roles.get(name, name) for name in names if name not in batch.features}
        for model, run_count in self._run_counts.items():
            if run_count > 1 and (role := min(roles & {model.pred_role, model.score_role}, default=None)):
                raise ModelQualityError(
                    f"With several runs, a check cannot filter or group by {role}, because each run would have "
                    "different rows in a segment. Use y_true or a feature.",
                    code="scope_on_run_output",
                    role=role,
                )
