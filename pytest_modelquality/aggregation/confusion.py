"""Sparse confusion matrices, one per segment, and the counts per class that formulas read from them."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey
from ..data.label_encoding import LabelEncoding
from ..exceptions import ModelQualityError
from ..reasons import Reason

_MAX_COUNTS = 50_000_000


class ConfusionCells(NamedTuple):
    """The combinations of segment, true class and each model's predicted class that occur, sorted by segment."""

    classes: LabelEncoding
    segment_count: int
    segment_indices: Array
    true_classes: Array
    predicted_classes: Mapping[ModelKey, Array]
    weights: Array  # The sum of the rows' weights.
    weight_norms: Array  # The Euclidean norm of the rows' weights.

    def count_classes(self, model: ModelKey = CANDIDATE) -> ConfusionCounts:
        return ConfusionCounts(self, model)


class ConfusionCounts:
    """Implements `ClassCounts` for one model."""

    def __init__(self, cells: ConfusionCells, model: ModelKey) -> None:
        self._cells, self._model, self.classes = cells, model, cells.classes
        segment_count, class_count = cells.segment_count, len(cells.classes.names)
        if segment_count * class_count > _MAX_COUNTS:
            raise ModelQualityError(
                f"{segment_count:,} segments times {class_count:,} classes is over the limit of {_MAX_COUNTS:,}. "
                "Use coarser segments.",
                code="too_many_class_counts",
                segment_count=segment_count,
                class_count=class_count,
            )

        def sum_by_class(class_indices: Array, weights: Array) -> Array:
            totals = np.bincount(
                cells.segment_indices * class_count + class_indices, weights, segment_count * class_count
            )
            return totals.reshape(segment_count, class_count)

        predicted_classes = cells.predicted_classes[model]
        self.true_positives = sum_by_class(
            cells.true_classes, cells.weights * (cells.true_classes == predicted_classes)
        )
        self.actual_positives = sum_by_class(cells.true_classes, cells.weights)
        self.predicted_positives = sum_by_class(predicted_classes, cells.weights)
        self._segment_indices: Array | slice = slice(None)  # Those of `cells` that `take` selected.
        self._added_rows: tuple[tuple[Array, Array, Array], ...] = ()  # The arguments of each call to `add`.
        self._divisions: list[tuple[Array, Reason]] = []  # The denominator of each call to `divide`.

    @property
    def is_weighted(self) -> bool:
        return not np.allclose(np.sqrt(self._cells.weights), self._cells.weight_norms, atol=0)

    def take(self, segment_indices: Array) -> Self:
        """Return a copy of the counts of the given segments, which may repeat. It must precede `add`."""
        counts = copy(self)
        counts.true_positives = self.true_positives[segment_indices]
        counts.actual_positives = self.actual_positives[segment_indices]
        counts.predicted_positives = self.predicted_positives[segment_indices]
        counts._segment_indices = np.arange(self._cells.segment_count)[self._segment_indices][segment_indices]
        counts._divisions = []
        return counts

    def add(self, true_classes: Array, predicted_classes: Array, weights: Array) -> None:
        """Add one weighted row to each segment, in place."""
        segment_indices = np.arange(len(weights))
        self.true_positives[segment_indices, true_classes] += weights * (true_classes == predicted_classes)
        self.actual_positives[segment_indices, true_classes] += weights
        self.predicted_positives[segment_indices, predicted_classes] += weights
        self._added_rows += ((true_classes, predicted_classes, weights),)

    def sum_costs(self, compute_costs: Callable[[Array, Array], Array]) -> Array:
        cells = self._cells
        costs = cells.weights * compute_costs(cells.true_classes, cells.predicted_classes[self._model])
        totals = np.bincount(cells.segment_indices, costs, cells.segment_count)[self._segment_indices]
        return np.asarray(
            totals + sum(weights * compute_costs(true, predicted) for true, predicted, weights in self._added_rows)
        )

    def divide(self, numerator: Array, denominator: Array, reason: Reason) -> Array:
        self._divisions.append((denominator, reason))
        return np.where(denominator <= 0, np.nan, numerator / denominator)

    def sum_last_denominator(self) -> Array:
        """Return, per segment, the denominator of the formula's last division, summed over the classes."""
        denominator = self._divisions[-1][0] if self._divisions else self.actual_positives
        return denominator if denominator.ndim == 1 else np.where(np.isfinite(denominator), denominator, 0).sum(-1)

    def get_reason(self, segment_index: int) -> Reason:
        """Return why the formula that was evaluated on this object has no finite value in a segment."""
        for denominator, reason in self._divisions:
            is_zero = denominator[segment_index] <= 0
            if not is_zero.any():
                continue
            if denominator.ndim == 1:
                return reason
            class_label = self.classes.format_label(int(is_zero.argmax()))
            return Reason(reason.code, {**reason.parameters, "class_label": class_label})
        return Reason("no_rows")
