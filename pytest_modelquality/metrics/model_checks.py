"""The definitions of the metrics that call the user's `predict`."""

import math
from typing import Any

from ..data.arrays import Array
from ..data.target import ALL_TASKS, RANKING_TASKS
from .definition import (
    MODEL_CHECK_FAMILY,
    GroupedRowFormula,
    GroupedValues,
    MetricDefinition,
    Parameter,
    Unit,
    make_non_negative_parameter,
)
from .terms import MetricInput
lazy from . import probe_estimates

_FEATURE = Parameter(None, bool, "the name of a feature", str)


def _define_model_check(name: str, **fields: Any) -> MetricDefinition:
    is_rate = name.endswith("_rate")

    def compute_values(rows: MetricInput, offsets: Array, **arguments: Any) -> GroupedValues:
        return probe_estimates.estimate_groups(name, rows, offsets, arguments)

    def compute_interval(*inputs: Any, **arguments: Any) -> tuple[float, float] | None:
        return probe_estimates.compute_rate_interval(name, *inputs, arguments=arguments)

    def compute_errors(
        rows: MetricInput, _: None, offsets: Array, row_clusters: Array | None, **arguments: Any
    ) -> tuple[Array, Array]:
        return probe_estimates.estimate_errors(name, rows, offsets, row_clusters, arguments)

    return MetricDefinition(
        name=name,
        tasks=ALL_TASKS if is_rate else ALL_TASKS - RANKING_TASKS,
        better="lower" if is_rate else "neither",
        unit=Unit.PERCENT,
        range=(0, 1) if is_rate else (-1, math.inf),
        formula=GroupedRowFormula(compute_values, compute_interval if is_rate else None, compute_errors),
        required_roles=(),
        has_dummy=False,
        is_summarized=False,
        family=MODEL_CHECK_FAMILY,
        **fields,
    )


METRICS = (
    _define_model_check(
        "monotonic_violation_rate",
        parameters={"increasing": _FEATURE, "decreasing": _FEATURE},
        required_parameters=(("increasing", "decreasing"),),
        exclusive_parameters=("increasing", "decreasing"),
    ),
    _define_model_check(
        "invariance_violation_rate",
        parameters={"feature": _FEATURE, "tolerance": make_non_negative_parameter(0)},
        required_parameters=(("feature",),),
    ),
    _define_model_check(
        "permutation_importance", parameters={"feature": _FEATURE}, required_parameters=(("feature",),)
    ),
)
