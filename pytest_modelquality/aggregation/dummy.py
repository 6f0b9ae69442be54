"""The value of a metric for the best constant prediction."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelOutput
from ..data.label_encoding import LabelEncoding
from ..data.target import ScoreLayout, TargetSpec
from ..metrics.definition import Argument, BoundMetric, MomentFormula
from ..metrics.groups import reduce_groups, repeat_groups
from ..metrics.quantiles import compute_lower_quantiles
from ..metrics.terms import MetricInput
from .confusion import ConfusionCells
from .metric_inputs import SegmentValues, compute_group_value, compute_group_values, map_segments
lazy from .constant_search import search_constants

_MAX_FREQUENT_CLASSES = 20
_MAX_PRIOR_SCORE_COUNT = 4_000_000  # Bounds the memory for the scores of several segments.


@np.errstate(all="ignore")
def compute_row_dummies(metric: BoundMetric, rows: MetricInput, offsets: Array) -> SegmentValues:
    """Return the dummy's values, for `rows` that are sorted into segments by `offsets`."""
    definition, target = metric.definition, rows.target

    def evaluate_output(output: ModelOutput, tolerates_errors: bool = False) -> SegmentValues:
        return compute_group_values(metric, rows.with_output(output), offsets, tolerates_errors)

    def evaluate_constants(constants: Array) -> SegmentValues:
        return evaluate_output(ModelOutput(repeat_groups(constants, offsets)))

    def reduce_targets(reduce: Callable[..., Array], **arguments: Argument) -> Array:
        return reduce_groups(partial(reduce, **arguments), offsets, rows.y, rows.weight)

    if target.is_ranking:
        return evaluate_output(ModelOutput(None, np.zeros(len(rows))))
    if target.is_classification:
        segments = [slice(start, stop) for start, stop in pairwise(offsets.tolist())]
        return map_segments(lambda index: _compute_custom_dummy(metric, rows.take(segments[index])), len(segments))
    if "y_quantiles" in definition.required_roles:
        quantiles = [reduce_targets(compute_lower_quantiles, q=level) for level in target.quantile_levels]
        return evaluate_output(ModelOutput(None, repeat_groups(np.column_stack(quantiles), offsets)))
    if definition.dummy is not None and not isinstance(definition.dummy, MomentFormula):
        return evaluate_constants(reduce_targets(definition.dummy, **metric.arguments))

    def compute_losses(constants: Array) -> Array:
        values = evaluate_output(ModelOutput(repeat_groups(constants, offsets)), tolerates_errors=True).values
        return np.where(np.isfinite(values), -values if definition.better == "higher" else values, np.inf)

    return evaluate_constants(search_constants(compute_losses, rows, offsets))


def _compute_custom_dummy(metric: BoundMetric, rows: MetricInput) -> float:
    """Return the dummy's value of a user's classification metric on the rows of one segment."""
    classes, class_weights = rows.target.classes, np.bincount(rows.y, rows.weight, rows.target.class_count)
    score = _build_prior_scores(classes, rows.output.score_layout, class_weights[np.newaxis], np.array([0, len(rows)]))
    values = [
        compute_group_value(metric, rows.with_output(ModelOutput(np.full(len(rows), class_index), score)))
        for class_index in _choose_constant_classes(metric, classes, class_weights)
    ]
    return max(values) if metric.definition.better == "higher" else min(values)


def compute_label_dummies(metric: BoundMetric, cells: ConfusionCells) -> Array:
    """Return, per segment, the best value of a metric of class counts over the constant predictions."""
    class_weights = cells.count_classes().actual_positives
    class_indices = _choose_constant_classes(metric, cells.classes, class_weights.sum(axis=0))
    constants = [np.full(cells.segment_count, class_index) for class_index in class_indices]
    constants += [class_weights.argmax(axis=1), class_weights.argmin(axis=1)]
    values = []
    for segment_classes in constants:
        constant_cells = cells._replace(predicted_classes={CANDIDATE: segment_classes[cells.segment_indices]})
        values.append(metric.compute(constant_cells.count_classes()))
    return (np.fmax if metric.definition.better == "higher" else np.fmin).reduce(values)


def compute_score_dummies(metric: BoundMetric, target: TargetSpec, class_weights: Array) -> SegmentValues:
    """Return the values of a metric of scores that are the class frequencies, given weights by segment and class."""

    def evaluate_segments(weights: Array) -> SegmentValues:
        segment_indices, class_indices = np.nonzero(weights)
        offsets = segment_indices.searchsorted(np.arange(len(weights) + 1))
        output = ModelOutput(None, _build_prior_scores(target.classes, target.score_layout, weights, offsets))
        rows = MetricInput(class_indices, output, weights[segment_indices, class_indices], target)
        return compute_group_values(metric, rows, offsets)

    step = max(_MAX_PRIOR_SCORE_COUNT // class_weights.shape[1] ** 2, 1)
    parts = [
        evaluate_segments(class_weights[start : start + step]).values for start in range(0, len(class_weights), step)
    ]
    return SegmentValues(
        np.concatenate([np.zeros(0), *parts]), lambda index: evaluate_segments(class_weights[[index]]).get_reason(0)
    )


def _build_prior_scores(
    classes: LabelEncoding, layout: ScoreLayout, class_weights: Array, offsets: Array
) -> Array | None:
    """Return scores that equal the class frequencies of each row's segment."""
    if layout is ScoreLayout.NONE:
        return None
    frequencies = class_weights / class_weights.sum(axis=1, keepdims=True)
    if layout is ScoreLayout.VECTOR:
        return repeat_groups(frequencies[:, classes.positive], offsets)
    if len(frequencies) == 1:
        return np.broadcast_to(frequencies, (offsets[-1], frequencies.size))
    return repeat_groups(frequencies, offsets)


def _choose_constant_classes(metric: BoundMetric, classes: LabelEncoding, class_weights: Array) -> set[int]:
    """Return the classes that can be optimal: frequent ones, named ones and, for specificity, the rarest."""
    label = metric.arguments.get("class") if metric.definition.is_builtin else None
    named_indices = (classes.positive, classes.get_index(label) if label else None)
    by_weight = np.argsort(-class_weights, kind="stable").tolist()
    return {*by_weight[:_MAX_FREQUENT_CLASSES], by_weight[-1], *(index for index in named_indices if index is not None)}
