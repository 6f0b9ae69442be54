"""The averages that turn a one-column metric into a value for several outputs or labels."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import override

import numpy as np

from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, ModelKey, ModelOutput
from ..data.hashing import factorize, mix_hashes
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric, CountFormula, GroupedRowFormula
from ..metrics.terms import MetricInput
from ..reasons import Reason
from .cell_groups import CellGroups, ScopeCells
from .confusion import ConfusionCells
from .grouping import sort_by_code
from .metric_inputs import SegmentValues
from .requests import DUMMY

# With `average=samples`, a row on which one of these is 0 / 0 scores 0, as in scikit-learn.
_ZERO_DIVISION_METRICS = frozenset({"precision", "recall", "f1", "fbeta", "jaccard", "average_precision"})
# The dummy tries the m most frequent labels, for these m and for all labels.
_DUMMY_LABEL_COUNTS = (0, 1, 2, 3, 4, 5, 6, 8, 12, 18, 27, 40, 60, 100)


class Average(ABC):
    """An average of the one-column `metric` in each segment of `groups`.

    An influence is one number per cell. To first order, their sum is the error of a segment's value.
    """

    def __init__(self, metric: BoundMetric, groups: CellGroups) -> None:
        self.metric, self.groups = metric, groups

    @abstractmethod
    def compute(self, model: ModelKey) -> SegmentValues: ...

    @abstractmethod
    def compute_influences(self, model: ModelKey) -> Array | None:
        """Return None if the metric has no linearization."""

    @abstractmethod
    def compute_swap_influences(self) -> Array:
        """Return the change in the candidate's difference from the baseline if they swapped a cell's predictions.

        The metric must be one of class counts.
        """


class OutputMean(Average):
    """The mean over the outputs or labels: "macro", "weighted" by positive rows, or that of the "worst" alone."""

    def __init__(self, metric: BoundMetric, groups: CellGroups, kind: str) -> None:
        super().__init__(metric, groups)
        self._kind = kind

    @cached_property
    def _supports(self) -> Array:
        """The weight of the positive rows of each label."""
        return np.asarray(self.groups.evaluator.count_classes().actual_positives[:, 1])

    def _compute_coefficients(self, model: ModelKey) -> Array:
        """Return each group's fraction of its segment's value."""
        groups, definition = self.groups, self.metric.definition
        values = groups.evaluator.compute(self.metric, model).values
        weights = self._supports if self._kind == "weighted" else np.ones(len(values))
        is_undefined = np.isnan(values)
        is_about_positives = isinstance(definition.formula, CountFormula | GroupedRowFormula) and definition.is_builtin
        if is_about_positives and groups.batch.target.is_classification and is_undefined.any():
            weights = np.where(is_undefined & (self._supports == 0), 0, weights)  # As for an absent class.
        if self._kind == "worst":
            ranked_values = np.where(is_undefined, -np.inf, values if definition.better == "higher" else -values)
            order = np.lexsort((ranked_values, weights == 0, groups.group_segments))
            weights = weights * np.isin(np.arange(len(values)), order[groups.segment_starts])
        return np.asarray(weights / groups.sum_by_segment(weights)[groups.group_segments])

    @override
    def compute(self, model: ModelKey) -> SegmentValues:
        groups, coefficients = self.groups, self._compute_coefficients(model)
        estimate = groups.evaluator.compute(self.metric, model)
        summands = np.where(coefficients == 0, 0, coefficients * estimate.values)

        def get_reason(segment_index: int) -> Reason:
            group_index = int((np.isnan(summands) & (groups.group_segments == segment_index)).argmax())
            is_defined = not np.isnan(estimate.values[group_index])  # Then no label of the segment has weight.
            reason = Reason("class_absent", {"class_label": ""}) if is_defined else estimate.get_reason(group_index)
            return groups.name_output(reason, group_index, with_prefix=True)

        return SegmentValues(groups.sum_by_segment(summands), get_reason)

    def _scale_influences(self, influences: Array, model: ModelKey) -> Array:
        coefficients = self._compute_coefficients(model)[self.groups.cell_groups]
        return np.where(coefficients > 0, coefficients * influences, 0)

    @override
    def compute_influences(self, model: ModelKey) -> Array | None:
        groups = self.groups
        if (influences := groups.influence_evaluator.compute_influences(self.metric, model)) is None:
            return None
        influences = self._scale_influences(influences, model)
        if self._kind == "weighted":  # The supports are estimates too.
            values = groups.evaluator.compute(self.metric, model).values
            deviations = np.nan_to_num(values - self.compute(model).values[groups.group_segments])
            positive_weights = groups.batch.y * groups.cell_weights
            total_weights = np.bincount(groups.cell_segments, positive_weights)
            influences += (deviations / total_weights[groups.group_segments])[groups.cell_groups] * positive_weights
        return influences

    @override
    def compute_swap_influences(self) -> Array:
        evaluator = self.groups.influence_evaluator
        candidate, baseline = (
            self._scale_influences(evaluator.compute_swap_influences(self.metric, model, other_model), model)
            for model, other_model in ((CANDIDATE, BASELINE), (BASELINE, CANDIDATE))
        )
        return np.asarray(candidate - baseline)


class _LabelSetAverage(Average):
    """An average that does not decompose by label, so that its dummy is a whole set of labels."""

    def __init__(self, metric: BoundMetric, groups: CellGroups, label_groups: CellGroups) -> None:
        super().__init__(metric, groups)
        self._label_groups = label_groups

    @abstractmethod
    def _evaluate_output(self, output: ModelOutput) -> SegmentValues:
        """Return the value that a model with this prediction for each cell has."""

    def _compute_dummy(self) -> SegmentValues:
        """Return the best value among constant sets of the most frequent labels, or that of the labels' frequencies."""
        groups, definition = self._label_groups, self.metric.definition
        class_weights = groups.evaluator.count_classes().actual_positives
        frequencies = class_weights[:, 1] / class_weights.sum(axis=1)
        if not isinstance(definition.formula, CountFormula):
            return self._evaluate_output(ModelOutput(None, frequencies[groups.cell_groups]))
        ranks = np.argsort(np.lexsort((-frequencies, groups.group_segments)))
        ranks -= groups.segment_starts[groups.group_segments]
        label_counts = {min(count, ranks.max() + 1) for count in (*_DUMMY_LABEL_COUNTS, len(ranks))}
        constants = (ModelOutput((ranks < count).view(np.int8)[groups.cell_groups]) for count in label_counts)
        values = [self._evaluate_output(output).values for output in constants]
        select_best = np.fmax if definition.better == "higher" else np.fmin
        return SegmentValues(select_best.reduce(values), lambda _: Reason("no_constant_value"))

    def _evaluate_groups(self, output: ModelOutput, codes: Array, weights: Array | None) -> SegmentValues:
        """Return the metric's value on the cells of each of the dense `codes`."""
        batch, formula, group_count = self.groups.batch, self.metric.definition.formula, int(codes.max()) + 1
        if isinstance(formula, GroupedRowFormula):
            order, offsets = sort_by_code(codes, group_count)
            rows = MetricInput(batch.y, output, weights, batch.target).take(order)
            result = formula.compute(rows, offsets, **self.metric.arguments)
            return SegmentValues(result.values, result.get_reason)
        outcomes = (batch.y << 1) + output.require_pred()
        totals = np.bincount(codes * 4 + outcomes, weights, group_count * 4).astype(np.float64)
        indices = np.arange(len(totals))
        predictions = {CANDIDATE: indices & 1}
        cells = ConfusionCells(
            batch.target.classes, group_count, indices >> 2, indices >> 1 & 1, predictions, totals, np.sqrt(totals)
        )
        counts = cells.count_classes()
        return SegmentValues(self.metric.compute(counts), counts.get_reason)


class PooledValue(_LabelSetAverage):
    """The value on the cells of all labels together: "micro"."""

    @override
    def compute(self, model: ModelKey) -> SegmentValues:
        if model == DUMMY:
            return self._compute_dummy()
        estimate = self.groups.evaluator.compute(self.metric, model)
        return SegmentValues(estimate.values, estimate.get_reason)

    @override
    def _evaluate_output(self, output: ModelOutput) -> SegmentValues:
        return self._evaluate_groups(output, self.groups.cell_groups, self.groups.batch.weight)

    @override
    def compute_influences(self, model: ModelKey) -> Array | None:
        return self.groups.influence_evaluator.compute_influences(self.metric, model)

    @override
    def compute_swap_influences(self) -> Array:
        evaluator = self.groups.influence_evaluator
        first = evaluator.compute_swap_influences(self.metric, CANDIDATE, BASELINE)
        second = evaluator.compute_swap_influences(self.metric, BASELINE, CANDIDATE)
        return np.asarray(first - second)


class RowMean(_LabelSetAverage):
    """The mean over the rows of the value on each row's labels: "samples"."""

    def _compute_row_values(self, output: ModelOutput) -> SegmentValues:
        codes, name = self.groups.input_rows.row_units, self.metric.definition.name
        values, get_reason = self._evaluate_groups(output, codes, None)
        if name in _ZERO_DIVISION_METRICS and (is_undefined := np.isnan(values)).any():
            has_all_labels = np.bincount(codes, 1 - self.groups.batch.y) == 0
            values = np.where(is_undefined, has_all_labels & (name == "average_precision"), values)
        return SegmentValues(values, get_reason)

    @cached_property
    def _row_segments(self) -> Array:
        return self.groups.input_rows.unit_segments

    @cached_property
    def _row_fractions(self) -> Array:
        """Each row's fraction of the weight of its segment."""
        weights = self.groups.cell_weights[self.groups.input_rows.representative_rows]
        return np.asarray(weights / np.bincount(self._row_segments, weights)[self._row_segments])

    def _average_rows(self, row_values: Array) -> Array:
        weights = self.groups.cell_weights[self.groups.input_rows.representative_rows]
        return np.asarray(
            np.bincount(self._row_segments, weights * row_values) / np.bincount(self._row_segments, weights)
        )

    def _assign_to_cells(self, row_influences: Array) -> Array:
        influences = np.zeros(len(self.groups.batch))
        influences[self.groups.input_rows.representative_rows] = row_influences * self._row_fractions
        return influences

    @override
    def _evaluate_output(self, output: ModelOutput) -> SegmentValues:
        row_values = self._compute_row_values(output).values
        return SegmentValues(self._average_rows(row_values), lambda _: Reason("undefined_in_row"))

    @override
    def compute(self, model: ModelKey) -> SegmentValues:
        return self._compute_dummy() if model == DUMMY else self._evaluate_output(self.groups.batch.outputs[model])

    @override
    def compute_influences(self, model: ModelKey) -> Array:
        row_values = self._compute_row_values(self.groups.batch.outputs[model]).values
        return self._assign_to_cells(row_values - self._average_rows(row_values)[self._row_segments])

    @override
    def compute_swap_influences(self) -> Array:
        outputs = self.groups.batch.outputs
        candidate, baseline = (self._compute_row_values(outputs[model]).values for model in (CANDIDATE, BASELINE))
        return self._assign_to_cells(2 * (baseline - candidate))


class ExactMatch(RowMean):
    """The fraction of the rows whose labels are all correct."""

    @override
    def _compute_row_values(self, output: ModelOutput) -> SegmentValues:
        rows = self.groups.input_rows
        is_wrong = self.groups.batch.y != output.require_pred()
        error_counts = np.bincount(rows.row_units[is_wrong], minlength=len(rows.unit_segments))
        return SegmentValues((error_counts == 0).astype(np.float64), lambda _: Reason("no_rows"))

    @override
    def _compute_dummy(self) -> SegmentValues:
        """Return the frequency of the most frequent set of labels."""
        groups, rows = self._label_groups, self.groups.input_rows
        is_positive, label_set_hashes = groups.batch.y == 1, mix_hashes(~self._row_segments)
        np.add.at(label_set_hashes, rows.row_units[is_positive], mix_hashes(groups.cell_groups[is_positive] + 1))
        codes, first_rows = factorize(label_set_hashes)
        values = np.zeros(rows.segment_count)
        np.maximum.at(values, self._row_segments[first_rows], np.bincount(codes, self._row_fractions))
        return SegmentValues(values, lambda _: Reason("no_rows"))


def split_average(metric: BoundMetric, is_multilabel: bool) -> tuple[BoundMetric, str]:
    """Return the metric of one output, and the kind of its average."""
    if not (is_multilabel and metric.definition.is_builtin):
        return metric, "macro"
    arguments = dict(metric.explicit_arguments)
    if "class" in arguments:
        raise ModelQualityError(
            f"With `task: multilabel`, select a label with `where label = {arguments['class']}`, not with `class`.",
            code="class_in_multilabel",
        )
    kind = str(arguments.pop("average", "exact" if metric.definition.name == "accuracy" else "macro"))
    return metric._replace(explicit_arguments=tuple(arguments.items())), kind


def create_average(metric: BoundMetric, cells: ScopeCells) -> Average:
    metric, kind = split_average(metric, cells.by_output.batch.target.is_classification)
    if average_type := {"micro": PooledValue, "samples": RowMean, "exact": ExactMatch}.get(kind):
        return average_type(metric, cells.pooled, cells.by_output)
    return OutputMean(metric, cells.by_output, kind)
