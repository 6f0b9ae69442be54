"""The metrics of forecasts: errors relative to the history's, and the quality of quantiles and intervals."""

from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.target import REGRESSION_TASKS, normalize_level
from ..reasons import Reason
from .definition import (
    BoundMetric,
    GroupedRowFormula,
    MetricDefinition,
    MomentFormula,
    MomentSource,
    Parameter,
    Unit,
    make_integer_parameter,
)
from .losses import compute_pinball_loss
from .terms import ABS_TARGET, SAMPLE_WEIGHT, MetricInput, Term
lazy from ..data.history import History
lazy from . import scaled_errors

_SCALE_POWERS = frozendict(mase=1, rmsse=2)
_MAX_SEASON = 1_000_000


def skips_unscaled_windows(metric: BoundMetric) -> bool:
    """Return whether `metric` is a scaled error with `undefined=skip`."""
    return "history" in metric.definition.required_roles and metric.arguments["undefined"] == "skip"


def find_unscaled_windows(metric: BoundMetric, history: History, windows: Array) -> Array:
    """Return those of `windows` whose history gives the scaled error `metric` no scale."""
    scales = scaled_errors.get_valid_scales(history, metric.arguments["season"], _SCALE_POWERS[metric.definition.name])
    return np.asarray(windows[np.isnan(scales[windows])])


def list_interval_levels(level: float) -> tuple[float, float]:
    """Return the quantile levels at the ends of the central interval that covers the fraction `level`."""
    return normalize_level((1 - level) / 2), normalize_level((1 + level) / 2)


def find_widest_interval(quantile_levels: tuple[float, ...]) -> float | None:
    """Return the `level` of the widest central interval whose ends are both among the sorted `quantile_levels`."""
    levels = (normalize_level(1 - 2 * lower) for lower in quantile_levels if lower < 0.5)
    return next((level for level in levels if set(list_interval_levels(level)) <= set(quantile_levels)), None)


def get_interval_bounds(rows: MetricInput, level: float) -> tuple[Array, Array]:
    lower_level, upper_level = list_interval_levels(level)
    return rows.get_quantile(lower_level), rows.get_quantile(upper_level)


def compute_quantile_loss(rows: MetricInput, q: float) -> Array:
    """Return the pinball loss of the quantile `q` or, if it has no column, of the predictions."""
    quantile_rows = rows.with_output(ModelOutput(rows.get_quantile(q))) if rows.target.quantile_levels else rows
    return compute_pinball_loss(quantile_rows, q)


def _is_covered(rows: MetricInput, level: float) -> Array:
    lower, upper = get_interval_bounds(rows, level)
    return ((lower <= rows.y) & (rows.y <= upper)).astype(float)


def _compute_width(rows: MetricInput, level: float) -> Array:
    lower, upper = get_interval_bounds(rows, level)
    return np.abs(upper - lower)  # Crossed ends must not cancel the width of other rows.


def _compute_interval_score(rows: MetricInput, level: float) -> Array:
    """Return the Winkler score, which is a multiple of the pinball losses of the two ends."""
    lower_loss, upper_loss = (compute_quantile_loss(rows, q) for q in list_interval_levels(level))
    return np.asarray(2 / (1 - level) * (lower_loss + upper_loss))


def _compute_mean_pinball_loss(rows: MetricInput) -> Array:
    levels = np.array(rows.target.quantile_levels)[:, np.newaxis]
    errors = np.subtract(rows.score.T, rows.y, order="C")  # NumPy is slow along a short last axis.
    return np.asarray(np.maximum(errors * (1 - levels), errors * -levels).mean(axis=0))


def _is_crossing(rows: MetricInput) -> Array:
    return np.asarray((rows.score[:, 1:] < rows.score[:, :-1]).any(axis=1) * rows[_INVERSE_WEIGHT])


def _invert_weight(rows: MetricInput) -> Array:
    return np.asarray(1 / rows[SAMPLE_WEIGHT])


MEAN_PINBALL_LOSS, _INVERSE_WEIGHT = Term(_compute_mean_pinball_loss), Term(_invert_weight)


def _compute_wql(moments: MomentSource) -> Array:
    mean_target = moments.require_nonzero(moments.mean(ABS_TARGET), Reason("all_targets_zero"))
    return 2 * moments.mean(MEAN_PINBALL_LOSS) / mean_target


def _define_scaled_error(name: str, alias: str) -> MetricDefinition:
    power = _SCALE_POWERS[name]
    return _define_metric(
        name=name,
        aliases=(alias,),
        unit=Unit.UNITLESS,
        parameters={
            "season": make_integer_parameter(1, _MAX_SEASON),
            "undefined": Parameter("fail", lambda value: value in ("fail", "skip"), "fail or skip", str),
        },
        formula=GroupedRowFormula(
            lambda rows, offsets, **arguments: scaled_errors.compute_means(rows, offsets, power, **arguments),
            standard_error=lambda *sample, season, **_: scaled_errors.compute_standard_errors(
                *sample, power=power, season=season
            ),
        ),
        required_roles=("y_pred", "history"),
        alternative="the parameter undefined=skip to leave out series without a scale",
        is_root=power == 2,
    )


_define_metric = partial(MetricDefinition, tasks=REGRESSION_TASKS, better="lower", family="forecasts")
_define_interval_metric = partial(
    _define_metric,
    unit=Unit.TARGET,
    parameters={"level": Parameter(None, lambda value: 0 < value < 1, "a number between 0 and 1")},
    required_parameters=(("level",),),
    required_roles=("y_quantiles",),
    list_levels=list_interval_levels,
)

# The unweighted fraction of rows with a quantile above that of a higher level. No check can name it.
CROSSING_RATE = BoundMetric(
    _define_metric(
        name="crossing rate",
        unit=Unit.PROPORTION,
        formula=MomentFormula(lambda moments: moments.mean(Term(_is_crossing)) / moments.mean(_INVERSE_WEIGHT)),
        required_roles=("y_quantiles",),
        has_interval=False,
    )
)

METRICS = (
    _define_scaled_error("mase", "mean_absolute_scaled_error"),
    _define_scaled_error("rmsse", "root_mean_squared_scaled_error"),
    _define_metric(
        name="wql",
        aliases=("weighted_quantile_loss", "scaled_crps"),
        unit=Unit.UNITLESS,
        formula=MomentFormula(_compute_wql),
        required_roles=("y_quantiles",),
    ),
    _define_interval_metric(
        name="coverage",
        better="neither",
        unit=Unit.PROPORTION,
        range=(0, 1),
        formula=MomentFormula(lambda moments, level: moments.mean(Term(_is_covered, (level,)))),
        has_dummy=False,
    ),
    _define_interval_metric(
        name="interval_width",
        formula=MomentFormula(lambda moments, level: moments.mean(Term(_compute_width, (level,)))),
    ),
    _define_interval_metric(
        name="interval_score",
        aliases=("winkler_score",),
        formula=MomentFormula(lambda moments, level: moments.mean(Term(_compute_interval_score, (level,)))),
    ),
)
