"""Conversion of a batch to the inputs of formulas, and evaluation of a metric on groups of rows."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE, PredictionBatch
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric, GroupedRowFormula, MomentFormula, UndefinedMetricError
from ..metrics.groups import get_row_groups
from ..metrics.terms import LazyColumns, MetricInput
from ..reasons import Reason
from .moment_sums import ModelInputs, compute_moment_sums
from .moments import Moments
from .requests import MetricRequest


class SegmentValues(NamedTuple):
    values: Array
    get_reason: Callable[[int], Reason]  # For the index of a value that is not finite.


def build_metric_inputs(batch: PredictionBatch, with_extra_roles: bool = False) -> ModelInputs:
    """Return each model's rows. The extra roles are those that only users' metrics read."""
    roles = {}
    if with_extra_roles and batch.baseline:
        roles = {BASELINE.pred_role: batch.baseline.pred, BASELINE.score_role: batch.baseline.score}
    if with_extra_roles and batch.ids:
        roles["row_id"] = batch.get_id_values()
    extra_roles = {role: values for role, values in roles.items() if values is not None}
    columns = LazyColumns(batch.get_column)
    return {
        model: MetricInput(
            batch.y, output, batch.weight, batch.target, extra_roles, columns, lambda: batch.outputs[BASELINE]
        )
        for model, output in batch.outputs.items()
    }


@np.errstate(all="ignore")
def compute_group_value(metric: BoundMetric, rows: MetricInput) -> float:
    """Return the value of a metric of moments or of rows, or raise UndefinedMetricError."""
    if not isinstance(metric.definition.formula, MomentFormula):
        if not math.isfinite(value := float(metric.compute(rows))):
            raise UndefinedMetricError(Reason("overflow"))
        return value
    is_weighted = rows.weight is not None
    sums = compute_moment_sums({CANDIDATE: rows}, MetricRequest(metric).get_moment_request(is_weighted))
    moments = Moments(sums, is_weighted)
    if not math.isfinite(value := float(metric.compute(moments)[0])):
        code, parameters = moments.get_reason(0)
        # The examples' row indices refer to `rows` and not to the input.
        raise UndefinedMetricError(Reason(code, {key: parameters[key] for key in parameters.keys() - {"examples"}}))
    return value


@np.errstate(all="ignore")
def compute_group_values(
    metric: BoundMetric, rows: MetricInput, offsets: Array, tolerates_errors: bool = False
) -> SegmentValues:
    """Return the values of a metric of moments or of rows, for `rows` that are sorted into groups by `offsets`.

    With `tolerates_errors`, a group on which a user's metric raises an error is NaN.
    """
    formula, group_count = metric.definition.formula, len(offsets) - 1
    if isinstance(formula, GroupedRowFormula):
        result = formula.compute(rows, offsets, **metric.arguments)
        return SegmentValues(result.values, result.get_reason)

    def compute_value(group_index: int) -> float:
        with suppress(*[ModelQualityError] * tolerates_errors):
            return compute_group_value(metric, rows.take(slice(offsets[group_index], offsets[group_index + 1])))
        return math.nan

    if not isinstance(formula, MomentFormula) or group_count == 1:
        return map_segments(compute_value, group_count)
    request = MetricRequest(metric).get_moment_request(is_weighted := rows.weight is not None)
    moments = Moments(
        compute_moment_sums({CANDIDATE: rows}, request, get_row_groups(offsets), group_count), is_weighted
    )
    return SegmentValues(metric.compute(moments), moments.get_reason)


def map_segments(compute_value: Callable[[int], float], segment_count: int) -> SegmentValues:
    """Call `compute_value` with each segment index, and collect the reasons of those that are undefined."""
    values, reasons = np.full(segment_count, np.nan), {}
    for segment_index in range(segment_count):
        try:
            values[segment_index] = compute_value(segment_index)
        except UndefinedMetricError as error:
            reasons[segment_index] = error.reason
    return SegmentValues(values, reasons.__getitem__)
