"""Metrics that reduce another metric's values in groups of rows to one number."""

from .definition import BoundMetric, MetricDefinition, ReductionFormula, Unit


def build_reduction(key: str, formula: ReductionFormula) -> BoundMetric:
    """Return the metric that `formula` computes. `key` is its name in reports and baselines."""
    inner = formula.metrics[0].definition
    definition = MetricDefinition(
        name=key,
        tasks=inner.tasks,
        better=inner.better,
        unit=inner.unit,
        formula=formula,
        range=inner.range,
        required_roles=inner.required_roles,
        optional_roles=inner.optional_roles,
        has_dummy=inner.has_dummy and not formula.is_gap,
        has_interval=inner.has_interval,
        overrides_builtin=inner.overrides_builtin,
    )
    if formula.kind == "ratio":
        definition = definition._replace(better="higher", unit=Unit.PROPORTION, range=(0, 1))
    elif formula.kind == "difference":
        unit = inner.unit if inner.unit in (Unit.TARGET, Unit.PERCENT, Unit.PROPORTION) else Unit.UNITLESS
        width = inner.range[1] - inner.range[0]
        scale_name = inner.scale_metric or ("loss" if inner.better == "higher" else inner.name)
        definition = definition._replace(
            better="lower", unit=unit, range=(0, width), scale_metric=f"mean {scale_name.removeprefix('mean ')}"
        )
    else:
        definition = definition._replace(
            scale_metric=inner.scale_metric,
            is_squared=inner.is_squared,
            is_root=inner.is_root,
            is_builtin=inner.is_builtin,
        )
    return BoundMetric(definition)


def apply_min_rows(metric: BoundMetric, min_row_count: int) -> BoundMetric:
    """Return `metric` with the model's `min_rows` in each reduction that does not have its own."""
    formula = metric.definition.formula
    if min_row_count <= 1 or not isinstance(formula, ReductionFormula):
        return metric
    new_formula = formula._replace(
        metrics=tuple(apply_min_rows(inner, min_row_count) for inner in formula.metrics),
        min_row_count=formula.min_row_count or min_row_count,
    )
    # A value that was stored with another `min_rows` is that of other groups.
    suffix = "" if new_formula == formula else f" with min_rows {min_row_count}"
    return metric._replace(definition=metric.definition._replace(formula=new_formula, stored_key_suffix=suffix))
