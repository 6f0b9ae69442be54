"""The accumulator for formulas of class counts."""

from dataclasses import replace
from functools import cached_property
from typing import override

import numpy as np

from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE
from ..data.columns import Column
from ..inference.delta_method import compute_cell_errors
from ..inference.paired_tests import compute_swap_errors
from ..metrics.definition import BoundMetric, CountFormula, Unit
from ..reasons import Reason
from .accumulator import TableAccumulator
from .confusion import ConfusionCells
from .dummy import compute_label_dummies, compute_score_dummies
from .grouped_sums import GroupedSums, sum_groups
from .grouping import GroupedRows, encode_groups, rank_keys
from .metric_inputs import SegmentValues
from .moment_sums import WEIGHT, MomentRequest
from .requests import DUMMY, MetricRequest
from .segments import Segments

_WEIGHT_SUM, _SQUARED_WEIGHT_SUM = (WEIGHT.key,), (WEIGHT.key, WEIGHT.key)


class ConfusionAccumulator(TableAccumulator):
    """Accumulates rows and weights by segment, true label and each model's predicted label."""

    @cached_property
    def cells(self) -> ConfusionCells:
        """The table with class indices in place of labels. Read it only after the last batch."""
        table, classes, per_count = self.table, self.schema.target.classes, len(self.scope.per)
        segment_indices, first_cells = rank_keys(table.keys[:per_count], table.group_count)
        indices_by_label = {label: index for index, label in enumerate(classes.names)}
        # A batch with a single label has None for the other class, which a later batch may have named.
        indices_by_label.setdefault(None, int(classes.positive == 0))
        class_indices = []
        for key in table.keys[per_count:]:
            codes, labels = key.encode()
            class_indices.append(np.array([indices_by_label[label] for label in labels], np.intp)[codes])
        sums = table.sums
        return ConfusionCells(
            classes,
            len(first_cells),
            segment_indices,
            class_indices[0],
            dict(zip(self.schema.models, class_indices[1:], strict=True)),
            sums.scaling.unscale(WEIGHT.key, sums.totals.get(_WEIGHT_SUM, sums.row_counts)),
            sums.scaling.unscale(WEIGHT.key, np.sqrt(sums.totals.get(_SQUARED_WEIGHT_SUM, sums.row_counts))),
        )

    @cached_property
    def row_counts(self) -> Array:
        """The number of rows in each segment."""
        return np.bincount(self.cells.segment_indices, self.table.sums.row_counts)

    def get_segments(self) -> Segments:
        first_cells = np.flatnonzero(np.diff(self.cells.segment_indices, prepend=-1))
        keys = [key.take(first_cells) for key in self.table.keys[: len(self.scope.per)]]
        return Segments(self.scope, keys, self.table.edges, self.row_counts, None, self.table.unmatched_members)

    def count_class_rows(self) -> Array:
        """Return the number of rows of each true class, over all segments."""
        return np.bincount(self.cells.true_classes, self.table.sums.row_counts)

    def count_minority_units(self) -> Array:
        """Return, per segment, the number of sampling units with a row outside its most frequent true class."""
        cells, class_count = self.cells, self.schema.target.class_count
        keys, key_indices = np.unique(cells.segment_indices * class_count + cells.true_classes, return_inverse=True)
        majority_counts = np.zeros(cells.segment_count)
        np.maximum.at(majority_counts, keys // class_count, np.bincount(key_indices, self.table.sums.row_counts))
        return self.row_counts - majority_counts

    @override
    def compute(self, request: MetricRequest) -> SegmentValues:
        metric, cells = request.metric, self.cells
        if request.model != DUMMY:
            counts = cells.count_classes(request.model)
            return SegmentValues(metric.compute(counts), counts.get_reason)
        if isinstance(metric.definition.formula, CountFormula):
            return SegmentValues(compute_label_dummies(metric, cells), lambda _: Reason("no_constant_value"))
        return compute_score_dummies(metric, self.schema.target, cells.count_classes().actual_positives)

    @override
    def _estimate_errors(self, request: MetricRequest) -> Array:
        cells, row_counts = self.cells, self.row_counts

        def evaluate_perturbed(increments: Array) -> Array:
            return request.evaluate_formula(cells._replace(weights=cells.weights + increments).count_classes)

        errors = compute_cell_errors(evaluate_perturbed, cells.segment_indices, cells.weight_norms, row_counts)
        return np.column_stack([errors, row_counts - 1, self._count_trials(request), np.zeros(cells.segment_count)])

    def compute_swap_errors(self, metric: BoundMetric) -> Array:
        """Return, per segment, the standard error of the candidate's difference from an exchangeable baseline."""
        cells, request = self.cells, MetricRequest(metric, relative_to=BASELINE)
        candidate_classes, baseline_classes = cells.predicted_classes[CANDIDATE], cells.predicted_classes[BASELINE]
        discordant_cells = np.flatnonzero(candidate_classes != baseline_classes)
        discordant_segments = cells.segment_indices[discordant_cells]
        # Each discordant cell gets a counterpart with swapped predictions, to which its weight can move.
        extended_cells = cells._replace(
            segment_indices=np.append(cells.segment_indices, discordant_segments),
            true_classes=np.append(cells.true_classes, cells.true_classes[discordant_cells]),
            predicted_classes={
                CANDIDATE: np.append(candidate_classes, baseline_classes[discordant_cells]),
                BASELINE: np.append(baseline_classes, candidate_classes[discordant_cells]),
            },
        )

        def evaluate_swapped(swapped_weights: Array) -> Array:
            weights = np.append(cells.weights, swapped_weights)
            weights[discordant_cells] -= swapped_weights
            return request.evaluate_formula(extended_cells._replace(weights=weights).count_classes)

        swap_weights = np.minimum(cells.weight_norms, cells.weights)[discordant_cells]
        return compute_swap_errors(evaluate_swapped, discordant_segments, swap_weights, cells.segment_count)

    @override
    def _build_table(self, rows: GroupedRows) -> GroupedSums:
        batch = rows.batch
        # The true labels substitute for those of a model that has only logits.
        outputs = (batch.outputs[model] for model in self.schema.models)
        predictions = (batch.y if output.pred is None else output.pred for output in outputs)
        label_columns = [Column(class_indices, batch.target.classes.names) for class_indices in (batch.y, *predictions)]
        if rows.codes is None:
            codes, keys = encode_groups(label_columns)
        else:
            codes, (group_key, *label_keys) = encode_groups(
                [Column(rows.codes, range(rows.group_count)), *label_columns]
            )
            keys = [*(key.take(group_key.values) for key in rows.keys), *label_keys]
        request = MomentRequest()
        if batch.weight is not None:
            request = MomentRequest({WEIGHT.key: WEIGHT}, {(), _WEIGHT_SUM, _SQUARED_WEIGHT_SUM})
        return sum_groups(replace(rows, codes=codes, keys=keys), request)

    @np.errstate(all="ignore")
    def _count_trials(self, request: MetricRequest) -> Array:
        """Return the number of rows that each value is a proportion of: for precision, the predicted positives."""
        counts = self.cells.count_classes(request.model)
        request.metric.compute(counts)
        # The denominator of MCC and kappa is already a fraction of the total weight.
        is_fraction = request.metric.definition.unit is Unit.CORRELATION
        total_weights = 1 if is_fraction else counts.actual_positives.sum(axis=1)
        return self.row_counts * counts.sum_last_denominator() / total_weights
