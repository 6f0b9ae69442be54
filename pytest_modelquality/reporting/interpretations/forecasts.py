"""The interpretations of the metrics of forecasts."""

from collections.abc import Callable, Mapping
from functools import partial

from ...formatting import format_number, format_percent
from ...metrics.registry import get_builtin
from .context import TARGET_MEAN, TARGET_MIN, InterpretationContext

_COVERAGE_TOLERANCE = 0.2  # Relative to the nominal fraction of targets outside the interval.


def _interpret_scaled_error(context: InterpretationContext, errors: str, season: float, undefined: str) -> str:
    value = context.value
    if value >= 2:
        comparison = f"{format_number(value, 3)} times as large as"
    elif abs(value - 1) < 0.005:
        comparison = "as large as"
    else:
        comparison = f"{format_percent(abs(value - 1))} {'larger' if value > 1 else 'smaller'} than"
    naive = "naive forecast (the previous value)"
    if season > 1:
        naive = f"seasonal naive forecast (the value {format_number(season)} steps earlier)"
    text = f"In the average series, the {errors} are {comparison} those of the {naive} were in the history."
    if value > 1:
        text += " `dummy` scores that forecast on the evaluated rows instead."
    return text


def _interpret_wql(context: InterpretationContext) -> str:
    return (
        f"Averaged over the levels, twice the quantile loss is {format_percent(context.value, digits=3)} of the total "
        "of the targets. This is wape for a whole distribution: quantiles lose by being too narrow and too wide."
    )


def _interpret_coverage(context: InterpretationContext, level: float) -> str:
    nominal, excess = format_percent(level, digits=6), (context.value - level) / (1 - level)
    text = f"The {nominal} interval contains {format_percent(context.value, digits=3)} of the targets"
    if excess < -_COVERAGE_TOLERANCE:
        return f"{text}, so it is too narrow or off center."
    return f"{text}, so it is wider than needed." if excess > _COVERAGE_TOLERANCE else f"{text}, about as it should."


def _compute_at_level(context: InterpretationContext, name: str, level: float) -> float:
    return context.compute(get_builtin(name)._replace(explicit_arguments=(("level", level),)))


def _interpret_interval_width(context: InterpretationContext, level: float) -> str:
    text = f"The {format_percent(level, digits=6)} interval is {format_number(context.value)} wide on average"
    if context.compute(TARGET_MIN) >= 0 < (mean := context.compute(TARGET_MEAN)):
        text += f": {format_percent(context.value / mean)} of the mean target ({format_number(mean)})"
    return f"{text}. Narrower is better only while the coverage holds."


def _interpret_interval_score(context: InterpretationContext, level: float) -> str:
    text = (
        f"This is the width of the {format_percent(level, digits=6)} interval, plus {format_number(2 / (1 - level))} "
        "times the distance of each target outside it."
    )
    if 0 <= (width := _compute_at_level(context, "interval_width", level)) <= context.value:
        text += f" The width is {format_number(width)}, and the misses add {format_number(context.value - width)}."
    return text


INTERPRETERS: Mapping[str, Callable[..., str]] = {
    "mase": partial(_interpret_scaled_error, errors="absolute errors"),
    "rmsse": partial(_interpret_scaled_error, errors="root mean squared errors"),
    "wql": _interpret_wql,
    "coverage": _interpret_coverage,
    "interval_width": _interpret_interval_width,
    "interval_score": _interpret_interval_score,
}
