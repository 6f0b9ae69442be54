"""The decorator that turns a user's function into a metric."""

import inspect
import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Never

import numpy as np

from ..data.arrays import Array, is_number
from ..data.predictions import ROLES
from ..data.target import ALL_TASKS
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..reasons import Reason
from . import registry
from .definition import Argument, MetricDefinition, Parameter, RowFormula, UndefinedMetricError, Unit
from .terms import SAMPLE_WEIGHT, MetricInput

_LABEL_ROLES = ("y_true", "y_pred", "baseline_pred")
_RANGE_TOLERANCE = 1e-6  # Of the width of the range, for rounding in float32.
_UNTYPED_PARAMETER = Parameter(None, lambda _: True, "a value", None)


def metric[Function: Callable[..., Any]](
    *positional_arguments: Never,
    better: Literal["lower", "higher"] | None = None,
    name: str | None = None,
    range: tuple[float, float] = (-math.inf, math.inf),
) -> Callable[[Function], Function]:
    """Make a function usable in checks, under its own name or `name`, in place of any built-in metric of that name.

    It receives copies of the role columns that its signature names (`y_true`, `y_pred`, `y_score`,
    `sample_weight`, ...). Its other parameters are set in the check: `cost(fee=5) <= 100`. One that is not set there
    and has no default receives the column of its name. `range` has the lowest and highest possible value.
    """
    if positional_arguments:  # Most likely `@metric` without parentheses.
        raise _build_direction_error(getattr(positional_arguments[0], "__name__", "decorator"), better)
    source_path = Path(sys._getframe(1).f_code.co_filename).absolute()

    def register_function(function: Function) -> Function:
        metric_name = name or str(getattr(function, "__name__", type(function)))
        if better is None or better not in ("lower", "higher"):
            raise _build_direction_error(metric_name, better)
        _validate_name(metric_name)
        value_range = _read_range(range, metric_name)
        registry.register_metric(_build_definition(function, metric_name, better, value_range), source_path)
        return function

    return register_function


def _build_direction_error(name: str, better: object) -> ModelQualityError:
    return ModelQualityError(
        f"The metric {name} needs a direction as the keyword argument `better`, got better={better!r}. "
        'Write @metric(better="lower") or @metric(better="higher").',
        code="invalid_metric_direction",
        metric=name,
        better=better,
    )


def _validate_name(name: str) -> None:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise ModelQualityError(
            f'{name!r} cannot be written in a check. Give the metric a name: name="my_metric".',
            code="invalid_metric_name",
            metric=name,
        )


def _read_range(value_range: Any, name: str) -> tuple[float, float]:
    with suppress(TypeError, ValueError, OverflowError):
        minimum, maximum = value_range
        if is_number(minimum) and is_number(maximum) and minimum < maximum:
            return float(minimum), float(maximum)
    raise ModelQualityError(
        f"The metric {name} needs `range` as its lowest and highest value, such as (0, 1) or (0, math.inf), "
        f"got range={value_range!r}.",
        code="invalid_metric_range",
        metric=name,
    )


def _build_definition(
    function: Callable[..., Any], name: str, better: Literal["lower", "higher"], value_range: tuple[float, float]
) -> MetricDefinition:
    is_required = {
        key: parameter.default is parameter.empty
        for key, parameter in inspect.signature(function).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }
    roles = [key for key in is_required if key in ROLES]
    parameter_names = [key for key in is_required if key not in ROLES]
    if "y_pred" not in roles and "y_score" not in roles:
        raise ModelQualityError(
            f"The metric {name} takes neither y_pred nor y_score. Name its parameters after the roles "
            f"that it needs, out of {format_list(ROLES)}.",
            code="metric_without_predictions",
            metric=name,
        )

    def list_columns(**arguments: Argument) -> list[str]:
        return [key for key in parameter_names if is_required[key] and key not in arguments]

    def compute_value(rows: MetricInput, /, **arguments: Argument) -> float:
        if rows.weight is not None and "sample_weight" not in roles:
            raise UndefinedMetricError(Reason("missing_weight_parameter"))
        columns = {role: values for role in roles if (values := _copy_role(rows, role, is_required[role])) is not None}
        columns |= {key: _copy_column(rows, key, name) for key in list_columns(**arguments)}
        for key, value in arguments.items():
            if isinstance(value, float) and value.is_integer():  # A check's numbers are all parsed as floats.
                arguments[key] = int(value)
        try:
            result = function(**columns, **arguments)
        except Exception as error:
            raise ModelQualityError(
                f"The metric {name} raised {type(error).__name__}.",
                details=str(error),
                code="metric_raised",
                metric=name,
                exception_type=type(error).__name__,
            ) from error
        return _validate_result(result, name, value_range)

    # Unweighted rows get weights of 1, so sample_weight is never missing.
    required_roles = tuple(role for role in roles if is_required[role] and role != "sample_weight")
    return MetricDefinition(
        name=name,
        tasks=ALL_TASKS,
        better=better,
        unit=Unit.UNITLESS,
        range=value_range,
        formula=RowFormula(compute_value),
        parameters=dict.fromkeys(parameter_names, _UNTYPED_PARAMETER),
        list_columns=list_columns,
        required_roles=required_roles,
        optional_roles=tuple(role for role in roles if role not in required_roles),
        is_builtin=False,
        overrides_builtin=registry.find_builtin(name) is not None,
        description=(function.__doc__ or "").strip().partition("\n")[0].rstrip("."),
    )


def _copy_role(rows: MetricInput, role: str, is_required: bool) -> Array | None:
    """Return a copy of the column `role` with the user's own labels, or None if it is absent."""
    weight = rows[SAMPLE_WEIGHT] if role == "sample_weight" and is_required else rows.weight
    columns = {"y_true": rows.y, "y_pred": rows.output.pred, "y_score": rows.output.score, "sample_weight": weight}
    if (values := columns.get(role, rows.extra_roles.get(role))) is None:
        return None
    if not (rows.target.is_classification and role in _LABEL_ROLES):
        return np.array(values)
    # A negative class without rows has no label yet. For numbers and booleans, it can only be the opposite value.
    labels = rows.target.classes.names
    known_label = next(label for label in labels if label is not None)
    label_type: Callable[[bool], object] = type(known_label)
    negative_label = f"not {known_label}" if isinstance(known_label, str) else label_type(not known_label)
    return np.asarray(np.array([negative_label if label is None else label for label in labels])[values])


def _copy_column(rows: MetricInput, column_name: str, metric_name: str) -> Array:
    """Return a copy of a column's values. Text, and labels with missing values, are objects with None for missing."""
    try:
        column = rows.columns[column_name]
    except ModelQualityError as error:
        if error.code != "unknown_column":
            raise
        raise ModelQualityError(
            f"{metric_name} needs the parameter {column_name}, as in {metric_name}({column_name}=...), or a column of "
            f"that name. {error.summary}",
            code="missing_parameter",
            names=[column_name],
        ) from None
    if (times := column.times) is not None:
        return times
    if column.levels is None:
        return column.values.copy()
    codes, levels = column.encode()
    is_numeric = not any(level is None or isinstance(level, str) for level in levels)
    return np.asarray(np.array(levels, None if is_numeric else object)[codes])


def _validate_result(result: Any, name: str, value_range: tuple[float, float]) -> float:
    """Return `result` as a float, or raise an error unless it is one finite real number within `value_range`."""
    value = None
    with suppress(TypeError, ValueError, OverflowError):
        if not (isinstance(result, str | bytes) or np.ndim(result) or np.iscomplexobj(result)):
            value = math.nan if result is np.ma.masked else float(result)
    if value is None:
        raise ModelQualityError(
            f"The metric {name} must return one number, not {type(result).__name__}.",
            code="non_scalar_metric_result",
            metric=name,
            result_type=type(result).__name__,
        )
    if not math.isfinite(value):
        raise ModelQualityError(
            f"The metric {name} returned {'NaN' if math.isnan(value) else value}.",
            code="non_finite_metric_result",
            metric=name,
            value=value,
        )
    minimum, maximum = value_range
    tolerance = _RANGE_TOLERANCE * (maximum - minimum if math.isfinite(maximum - minimum) else 1)
    if not minimum - tolerance <= value <= maximum + tolerance:
        raise ModelQualityError(
            f"The metric {name} returned a value outside its range of {minimum:g} to {maximum:g}.",
            details=f"The value is {value:.12g}.",
            code="metric_result_out_of_range",
            metric=name,
            value=value,
        )
    return value
