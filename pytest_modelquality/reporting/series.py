"""The table of a forecast's worst series."""

from typing import NamedTuple

import numpy as np

from ..checks.loss_scale import to_loss
from ..config.checks import Check, Condition, Scope, ThresholdCheck
from ..data.arrays import Array
from ..data.batch import BASELINE, CANDIDATE
from ..data.columns import Column
from ..diagnostics.error_tables import find_failing_segment
from ..diagnostics.inputs import DiagnosticInputs
from ..formatting import format_literal, format_number, format_optional_value
from ..metrics.definition import BoundMetric, RowFormula
from ..metrics.registry import get_builtin
from ..results import TextTable

_MAX_WORST_SERIES_COUNT = 5


class SeriesRanking(NamedTuple):
    """A metric for each series. All arrays are in the order of `names`, which is the worst series first."""

    metric: BoundMetric
    names: Column
    row_counts: Array
    values: Array
    baseline_values: Array | None


def select_series_metric(check: Check | None) -> BoundMetric:
    """Return the check's metric, or the one that it reduces. One that would need a call per series gives way to mae."""
    if check is None or isinstance(check.metric.innermost.definition.formula, RowFormula):
        return get_builtin("mae")
    return check.metric.innermost


@np.errstate(all="ignore")
def rank_series(inputs: DiagnosticInputs, check: Check | None, conditions: tuple[Condition, ...] = ()) -> SeriesRanking:
    """Rank the series by their loss on the rows of `conditions` or, for a baseline check, by its increase."""
    metric, schema = select_series_metric(check), inputs.evaluators.schema
    evaluator = inputs.evaluators[Scope(conditions).subdivide(("series_id",))]
    values, baseline_values = evaluator.compute(metric, CANDIDATE).values, None
    losses = to_loss(metric.definition, values)
    if check and check.requires_baseline and not schema.find_missing_roles(metric, BASELINE):
        baseline_values = evaluator.compute(metric, BASELINE).values
        losses = losses - to_loss(metric.definition, baseline_values)
    if metric.definition.better == "neither" and isinstance(check, ThresholdCheck) and not check.is_upper_bound:
        losses = -losses
    # An undefined series is the worst only if it makes the whole value undefined.
    is_undefined = np.isnan(inputs.evaluators[Scope(conditions)].compute(metric).values).any()
    order = np.argsort(np.where(np.isnan(losses), -np.inf if is_undefined else np.inf, -losses), kind="stable")
    segments, baseline_values = evaluator.segments, None if baseline_values is None else baseline_values[order]
    return SeriesRanking(
        metric, segments.keys[0].take(order), segments.row_counts[order], values[order], baseline_values
    )


def build_worst_series_table(inputs: DiagnosticInputs) -> TextTable | None:
    """List the worst series of the failing segment, or return None if it has only one."""
    segment = find_failing_segment(inputs.outcomes)
    ranking = rank_series(inputs, segment.check, segment.conditions)
    if len(ranking.values) < 2:
        return None
    columns = {ranking.metric.key: ranking.values}
    if ranking.baseline_values is not None:
        columns["baseline"] = ranking.baseline_values
    is_percent = ranking.metric.definition.is_percent
    rows = tuple(
        (
            format_literal(ranking.names.get_value(index)),
            format_number(int(ranking.row_counts[index])),
            *(format_optional_value(float(values[index]), is_percent, 3) for values in columns.values()),
        )
        for index in range(min(len(ranking.values), _MAX_WORST_SERIES_COUNT))
    )
    id_name = inputs.model.input_options.columns.get("series_id", ("series_id",))[0]
    title = f"Worst series{Scope(segment.conditions).filter_suffix}"
    return TextTable((id_name, "rows", *columns), rows, title, is_heading_implied=id_name == "series")
