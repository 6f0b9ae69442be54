"""The interpretations of the regression metrics."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from ...formatting import format_number, format_percent
from .context import TARGET_MAX, TARGET_MEAN, TARGET_MIN, TARGET_STD, InterpretationContext, describe_correlation

_HEAVY_TAIL_RATIO = 1.7  # RMSE over MAE. Normal errors give 1.25, and Laplace errors 1.41.
_MAX_EXPONENT = 700  # `math.expm1` overflows soon after.


def _format_ratio(ratio: float, digits: int = 2) -> str:
    """Return "17% of", or "31 times" where a percentage would be hard to read."""
    if ratio < 10:
        return f"{format_percent(ratio, digits=digits)} of"
    return f"{format_number(ratio, 2)} times" if ratio < 1e9 else "over a billion times"


def _compare_with_targets(context: InterpretationContext, error: float, *, with_range: bool = False) -> str:
    """Return the end of a sentence that relates `error` to the mean target and, `with_range`, to the extremes."""
    mean, minimum, maximum, std = map(context.compute, (TARGET_MEAN, TARGET_MIN, TARGET_MAX, TARGET_STD))
    if not error:
        return "."
    if minimum == maximum:
        return f", while every target is {format_number(minimum)}."
    if minimum < 0 < maximum or mean == 0:  # With both signs, the mean says nothing about the magnitude.
        std_text = f", with a standard deviation of {format_number(std)}" if std > 0 else ""
        return f", while the targets run from {format_number(minimum)} to {format_number(maximum)}{std_text}."
    references = {"mean target": mean, "lowest": minimum, "highest": maximum} if with_range else {"mean target": mean}
    comparisons = (
        f"{_format_ratio(error / abs(value))} the {name} ({format_number(value)})"
        for name, value in references.items()
        if value
    )
    return f": {', '.join(comparisons)}."


def _describe_mae(context: InterpretationContext) -> str:
    mae = context.compute("mae")
    comparison = _compare_with_targets(context, mae)
    return f"In the target's units, predictions miss by {format_number(mae)} on average{comparison}"


def _interpret_mae(context: InterpretationContext) -> str:
    comparison = _compare_with_targets(context, context.value, with_range=True)
    return f"Predictions miss by {format_number(context.value)} on average{comparison}"


def _interpret_rmse(context: InterpretationContext) -> str:
    rmse, mae = context.compute("rmse"), context.compute("mae")
    comparison = _compare_with_targets(context, rmse)
    text = f"With large errors weighted more, predictions miss by {format_number(rmse)}{comparison}"
    if not mae:
        return text
    if rmse > _HEAVY_TAIL_RATIO * mae:
        return f"{text} The MAE is only {format_number(mae)}, so a few large errors dominate."
    return f"{text} The MAE, {format_number(mae)}, is not far below, so outliers do not dominate."


def _interpret_mse(context: InterpretationContext) -> str:
    return f"MSE is in squared units; its square root, the RMSE, is in the target's. {_interpret_rmse(context)}"


def _interpret_error_quantile(context: InterpretationContext, q: float = 0.5) -> str:
    proportion = "Half" if q == 0.5 else format_percent(q, digits=4)
    comparison = _compare_with_targets(context, context.value)
    return f"{proportion} of the predictions miss by {format_number(context.value)} or less{comparison}"


def _interpret_max_error(context: InterpretationContext) -> str:
    mae = context.compute("mae")
    if context.value >= 10 * mae > 0:
        comparison = f"{_format_ratio(context.value / mae)} the MAE"
    else:
        comparison = f"against {format_number(mae)} on average"
    return f"The worst prediction misses by {format_number(context.value)}, {comparison}. One row decides this metric."


def _interpret_bias(context: InterpretationContext) -> str:
    if not (bias := context.compute("bias")):
        return "On average, predictions are neither too high nor too low."
    direction, comparison = "high" if bias > 0 else "low", _compare_with_targets(context, abs(bias))
    return f"On average, predictions are {format_number(abs(bias))} too {direction}{comparison}"


def _interpret_mape(context: InterpretationContext) -> str:
    text = f"On average, a prediction is off by {_format_ratio(context.value, 3)} its true value."
    if context.value > 2 * (wape := context.compute("wape")):
        text += f" Small targets inflate this: the total error is only {_format_ratio(wape)} the total target (wape)."
    return text


def _interpret_smape(context: InterpretationContext) -> str:
    return (
        f"On average, a prediction and its true value differ by {format_percent(context.value, digits=3)} of their "
        "mean magnitude. The maximum is 200%, which a row scores when only one of the two is zero or their signs "
        "differ."
    )


def _interpret_wape(context: InterpretationContext) -> str:
    return f"The absolute errors sum to {_format_ratio(context.value, 3)} the total of the targets."


def _interpret_log_error(context: InterpretationContext) -> str:
    relative_error = math.expm1(min(context.compute("rmsle"), _MAX_EXPONENT))
    if relative_error < 0.5:
        amount = f"about {format_percent(relative_error)}"
    else:
        amount = f"a factor of about {format_number(1 + relative_error, 2)}"
    return f"A typical prediction is off by {amount}. Errors count as ratios, after adding 1 to both values."


def _interpret_robust_loss(context: InterpretationContext, delta: float = 1) -> str:
    threshold = format_number(delta)
    if context.compute("mae") > 100 * delta:
        text = f"The errors are far above {threshold}, where this loss becomes linear, so it follows the MAE."
    else:
        text = f"This loss is quadratic for errors up to about {threshold}, and linear for larger ones."
    return f"{text} {_describe_mae(context)}"


def _interpret_quantile_loss(context: InterpretationContext, q: float) -> str:
    return (
        f"Each unit too low costs {format_number(q)} and each unit too high {format_number(1 - q)}, "
        f"which comes to {format_number(context.value)} per row. {_describe_mae(context)}"
    )


def _interpret_epsilon_insensitive(context: InterpretationContext, epsilon: float) -> str:
    return (
        f"Ignoring the first {format_number(epsilon)} of each error, predictions miss by "
        f"{format_number(context.value)} on average{_compare_with_targets(context, context.value)}"
    )


def _interpret_poisson_deviance(context: InterpretationContext) -> str:
    return (
        "This metric is for counts, and tolerates larger errors where more is predicted. Poisson noise alone "
        f"scores about 1, or less when most counts are zero. {_describe_mae(context)}"
    )


def _interpret_gamma_deviance(context: InterpretationContext) -> str:
    amount = f"about {format_percent(math.sqrt(context.value))}" if context.value < 0.5 else "a factor of two or more"
    return f"A typical prediction is off by {amount}. Errors count as ratios, and too low costs more than too high."


def _describe_miscalibration(context: InterpretationContext) -> str:
    """Return a further sentence if the correlation is much higher than R² suggests, else an empty string."""
    pearson, r2 = context.compute("pearson"), context.compute("r2")
    if pearson > 0.7 and pearson**2 - r2 > 0.1:
        return (
            f" Pearson is {format_number(pearson, 3)} but R² only {format_number(r2, 3)}: predictions move with "
            "the target, but are offset or mis-scaled."
        )
    return ""


def _interpret_r2(context: InterpretationContext) -> str:
    r2 = context.value
    if r2 < 0:
        excess = f"{format_percent(-r2)} larger" if r2 > -1 else f"{format_number(1 - r2, 3)} times as large"
        text = (
            "R² is below 0, so the model does worse than always predicting the mean: its squared errors are "
            f"{excess}. 1 would be perfect."
        )
    else:
        text = (
            f"The model explains {format_percent(r2, digits=3)} of the target's variance and leaves "
            f"{format_percent(1 - r2, digits=3)} unexplained. 1 is perfect, and 0 is no better than always predicting "
            "the mean."
        )
    return text + _describe_miscalibration(context)


def _interpret_explained_variance(context: InterpretationContext) -> str:
    if context.value < 0:
        return "The errors vary more than the target itself, so a constant prediction would do better."
    text = f"Ignoring any bias, the model explains {format_percent(context.value, digits=3)} of the target's variance."
    if (r2 := context.compute("r2")) < context.value - 0.005:
        text += f" R², which counts the bias, is only {format_number(r2, 3)}."
    return text


def _interpret_correlation(context: InterpretationContext, kind: str) -> str:
    if abs(context.value) < 0.2:
        trend = "hardly follow the target"
    else:
        qualifier = "tend to " if abs(context.value) < 0.7 else ""
        trend = f"{qualifier}{'fall' if context.value < 0 else 'rise'} as the target rises"
    return (
        f"A {describe_correlation(context.value)} {kind} correlation: predictions {trend}. "
        "1 is perfect, and 0 is no correlation."
    )


def _interpret_kendall(context: InterpretationContext) -> str:
    return (
        f"A {describe_correlation(context.value)} rank correlation: predictions order about "
        f"{format_percent((1 + context.value) / 2)} of the pairs of rows correctly. Random guessing gets 50%."
    )


def _interpret_percent_bias(context: InterpretationContext) -> str:
    if not context.value:
        return "The predictions add up to the total of the targets."
    direction = "too high" if context.compute("bias") > 0 else "too low"
    return f"In total, predictions are {direction} by {_format_ratio(abs(context.value))} the targets' sum."


def _interpret_tweedie_deviance(context: InterpretationContext, power: float) -> str:
    return (
        f"This loss suits targets whose variance grows as their mean to the power {power:g}, and 0 is perfect. "
        f"{_describe_mae(context)}"
    )


def interpret_d2(context: InterpretationContext, loss: str, constant: str) -> str:
    if context.value <= 0:
        return f"The model's {loss} is no lower than that of always predicting the {constant}."
    return (
        f"The model avoids {format_percent(context.value, digits=3)} of the {loss} of always predicting the {constant}."
    )


def _interpret_ccc(context: InterpretationContext) -> str:
    text = "This is the agreement of predictions with their targets: 1 is perfect, and a constant scores 0."
    if (pearson := context.compute("pearson")) > max(context.value, 0) + 0.005:
        text += f" Pearson's correlation, which ignores a wrong offset or scale, is {format_number(pearson, 3)}."
    return text


def _interpret_gini(context: InterpretationContext) -> str:
    if context.value <= 0:
        return "Sorting by prediction puts large targets first no better than a random order does."
    return (
        f"Sorting by prediction puts large targets first {format_percent(context.value, digits=3)} as well as sorting "
        "by the target does. A random order scores 0."
    )


INTERPRETERS: Mapping[str, Callable[..., str]] = {
    "mae": _interpret_mae,
    "rmse": _interpret_rmse,
    "mse": _interpret_mse,
    "median_ae": _interpret_error_quantile,
    "error_quantile": _interpret_error_quantile,
    "max_error": _interpret_max_error,
    "bias": _interpret_bias,
    "abs_bias": _interpret_bias,
    "mape": _interpret_mape,
    "smape": _interpret_smape,
    "wape": _interpret_wape,
    "rmsle": _interpret_log_error,
    "msle": _interpret_log_error,
    "huber": _interpret_robust_loss,
    "smooth_l1": lambda context, beta: _interpret_robust_loss(context, beta),
    "log_cosh": _interpret_robust_loss,
    "quantile_loss": _interpret_quantile_loss,
    "epsilon_insensitive": _interpret_epsilon_insensitive,
    "poisson_deviance": _interpret_poisson_deviance,
    "gamma_deviance": _interpret_gamma_deviance,
    "r2": _interpret_r2,
    "explained_variance": _interpret_explained_variance,
    "pearson": lambda context: _interpret_correlation(context, "linear") + _describe_miscalibration(context),
    "spearman": partial(_interpret_correlation, kind="rank"),
    "kendall": _interpret_kendall,
    "percent_bias": _interpret_percent_bias,
    "tweedie_deviance": _interpret_tweedie_deviance,
    "d2_absolute_error": partial(interpret_d2, loss="absolute error", constant="median"),
    "d2_pinball": lambda context, q: interpret_d2(context, "pinball loss", f"quantile {q:g}"),
    "d2_tweedie": lambda context, **_: interpret_d2(context, "deviance", "mean"),
    "ccc": _interpret_ccc,
    "gini": _interpret_gini,
}
