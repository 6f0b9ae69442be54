"""Detection of a forecast that lags its target, and of intervals with the wrong width."""

from collections.abc import Iterator

import numpy as np

from ...aggregation.naive_forecast import predict_naive
from ...data.arrays import Array
from ...data.batch import ModelOutput, PredictionBatch
from ...data.forecast import get_series_codes
from ...data.forecast_times import to_time_axis
from ...data.target import MEDIAN_LEVEL
from ...metrics.forecasts import find_widest_interval, list_interval_levels
from ...reasons import Reason
from ..candidates import LOW_RECOVERY, CandidateCause
from ..context import DiagnosticContext, locate_rows
from ..counterfactuals import Repair
from ..weighted_statistics import MIN_Z_SCORE

# A ratio is the forecast's distance from another target, over its distance from its own.
_LAGS = (1, 2, 3, -1, -2, -3)
_MAX_LAG_RATIO = 0.6
_MAX_REPETITION_RATIO = 0.25  # For the last value of the history. A sound forecast is often not much further away.
_MAX_RATIO_TO_BASELINE = 0.7  # Otherwise the baseline lags too, and the lag explains no regression.
_MAX_BASELINE_LAG_RATIO = 0.4  # With the baseline's forecasts as the targets.
_MIN_LAGGED_ROW_COUNT = 12

_MAX_SERIES_SIZE_RATIO = 10  # Of the largest mean absolute target to the median one.
_MIN_WIDTH_FACTOR = 1.15  # Or its inverse.
_MIN_REVERSED_FRACTION = 0.5


def is_time_series(context: DiagnosticContext) -> bool:
    return context.batch.is_time_series


def can_lag(context: DiagnosticContext) -> bool:
    """Return whether a violated check depends on a forecast's position, and not only on its intervals."""
    metrics = (outcome.check.metric for outcome in context.evaluator.violations.values())
    return is_time_series(context) and any(len(metric.quantile_levels) < 2 for metric in metrics)


def has_one_scale(context: DiagnosticContext) -> bool:
    """Return False for series of very different sizes, where the largest one's ordinary errors look like outliers."""
    if "series_id" not in context.batch.keys:
        return True
    series = get_series_codes(context.batch)
    sizes = (np.bincount(series, np.abs(context.y)) / np.bincount(series))[series]
    return bool(sizes.max() <= _MAX_SERIES_SIZE_RATIO * np.median(sizes))


def detect_lag(context: DiagnosticContext) -> CandidateCause | None:
    """Detect a forecast that is much closer to the targets of other times than to its own."""
    series, ratios = get_series_codes(context.batch), list[tuple[float, int]]()
    for lag, targets in _iter_lagged_targets(context):
        row_mask = ~np.isnan(targets)
        if np.count_nonzero(row_mask) < max(_MIN_LAGGED_ROW_COUNT, len(context) / 2):
            continue
        rows = context.y[row_mask], targets[row_mask], series[row_mask]
        ratio = _compute_distance_ratio(context.pred[row_mask], *rows, with_centering=lag != 0)
        max_ratio = _MAX_LAG_RATIO if lag else _MAX_REPETITION_RATIO
        if (baseline_pred := context.baseline_pred) is not None:
            baseline_ratio = _compute_distance_ratio(baseline_pred[row_mask], *rows, with_centering=lag != 0)
            max_ratio = min(max_ratio, _MAX_RATIO_TO_BASELINE * baseline_ratio)
        if ratio < max_ratio:
            ratios.append((ratio, lag))
    is_from_baseline = not ratios
    if not (ratios := ratios or list(_iter_lags_from_baseline(context))):
        return None
    ratio, lag = min(ratios)
    parameters = {
        "lag": abs(lag),
        "is_one_step": abs(lag) == 1,
        "ratio": round(ratio, 3),
        "is_from_baseline": is_from_baseline,
    }
    return CandidateCause(
        Reason("lags_target" if lag > 0 else "leads_target" if lag else "repeats_history", parameters)
    )


def _iter_lags_from_baseline(context: DiagnosticContext) -> Iterator[tuple[float, int]]:
    """Yield the ratio and the lag at which the forecast repeats the baseline's forecast from the same cutoff.

    The baseline lacks the noise of the targets, which can hide a shifted seasonal component.
    """
    if (baseline_pred := context.baseline_pred) is None:
        return
    keys, series = context.batch.keys, get_series_codes(context.batch)
    cutoffs = to_time_axis(keys["cutoff"]).values if "cutoff" in keys else np.zeros(len(series))
    times = np.unique(to_time_axis(keys["time"]).values, return_inverse=True)[1]
    order = np.lexsort((times, cutoffs, series))
    for lag in _LAGS:
        other = np.roll(order, lag)
        is_found = (series[order] == series[other]) & (cutoffs[order] == cutoffs[other])
        is_found &= times[order] - times[other] == lag
        if np.count_nonzero(is_found) < max(_MIN_LAGGED_ROW_COUNT, len(context) / 2):
            continue
        rows, other_rows = order[is_found], other[is_found]
        values = context.pred[rows], baseline_pred[rows], baseline_pred[other_rows]
        if (ratio := _compute_distance_ratio(*values, series[rows], with_centering=True)) < _MAX_BASELINE_LAG_RATIO:
            yield ratio, lag


def _iter_lagged_targets(context: DiagnosticContext) -> Iterator[tuple[int, Array]]:
    """Yield each lag with its series' target that many times earlier, or NaN. Lag 0 is the history's last value."""
    if context.target.history:
        yield 0, predict_naive(context.batch).require_pred()
    batch = context.evaluator.inputs.evaluators.batch or context.batch  # A sample may lack a row's neighbors.
    distinct_times, time_ranks = np.unique(to_time_axis(batch.keys["time"]).values, return_inverse=True)
    keys = get_series_codes(batch).astype(np.int64) * len(distinct_times) + time_ranks
    distinct_keys, first_rows, key_indices = np.unique(keys, return_index=True, return_inverse=True)
    key_series, indices = distinct_keys // len(distinct_times), key_indices[locate_rows(context.batch, batch)]
    for lag in _LAGS:
        lagged_indices = (indices - lag).clip(0, len(distinct_keys) - 1)
        is_found = (indices - lagged_indices == lag) & (key_series[lagged_indices] == key_series[indices])
        yield lag, np.where(is_found, batch.y[first_rows[lagged_indices]], np.nan)


def _compute_distance_ratio(pred: Array, y: Array, other_targets: Array, series: Array, with_centering: bool) -> float:
    """Return the ratio of the mean absolute distances, with each series on its own scale.

    On a trend, an offset looks like a lag. `with_centering` returns the ratio without offsets if that is higher.
    """
    errors = np.array([pred - other_targets, pred - y])
    row_counts, ratios = np.bincount(series), []
    offsets = np.array([(np.bincount(series, values) / row_counts)[series] for values in errors])
    for distances in (np.abs(errors), np.abs(errors - offsets))[: 1 + with_centering]:
        sums = np.array([np.bincount(series, values) for values in distances])
        other_distance, own_distance = np.nansum(row_counts * sums / sums.sum(axis=0), axis=1)
        ratios.append(float(other_distance / own_distance) if own_distance else np.inf)
    return max(ratios)


def detect_wrong_intervals(context: DiagnosticContext) -> CandidateCause | None:
    """Detect quantiles in reverse order, or an interval whose coverage needs another width."""
    levels, quantiles, weights = context.target.quantile_levels, context.candidate.require_score(), context.weights
    if (fraction := weights.mean(quantiles[:, 0] > quantiles[:, -1])) > _MIN_REVERSED_FRACTION:
        repair = Repair(Reason("sort_quantiles"), ModelOutput(context.pred, np.sort(quantiles)))
        return CandidateCause(Reason("reversed_quantiles", {"fraction": fraction}), repair, LOW_RECOVERY)
    lower_level, upper_level = _select_interval(context)
    lower, upper = quantiles[:, levels.index(lower_level)], quantiles[:, levels.index(upper_level)]
    level, y = upper_level - lower_level, context.y
    center = _get_center(context.batch).clip(np.minimum(lower, upper), np.maximum(lower, upper))
    # The factor by which each row's interval would just reach its target, as in conformal prediction.
    factors = np.where(y == center, 0, np.abs((y - center) / (np.where(y > center, upper, lower) - center)))
    factor, coverage = weights.quantile(factors.clip(max=np.finfo(float).max), level), weights.mean(factors <= 1)
    z_score = abs(coverage - level) * np.sqrt(weights.effective_row_count / (level * (1 - level)))
    if not (factor > 0 and z_score > MIN_Z_SCORE and max(factor, 1 / factor) > _MIN_WIDTH_FACTOR):
        return None
    if context.baseline and (baseline := context.baseline.score) is not None:
        # The baseline's width undoes a regression even if it misses the level too.
        baseline_widths = baseline[:, levels.index(upper_level)] - baseline[:, levels.index(lower_level)]
        baseline_factor = weights.quantile(np.nan_to_num(baseline_widths / (upper - lower), nan=1), 0.5)
        if (baseline_factor if factor > 1 else 1 / baseline_factor) > _MIN_WIDTH_FACTOR:
            factor = baseline_factor
    parameters = {"level": level, "coverage": coverage, "factor": factor, "is_narrow": factor > 1}
    output = ModelOutput(context.pred, center[:, np.newaxis] + factor * (quantiles - center[:, np.newaxis]))
    return CandidateCause(
        Reason("wrong_interval_width", parameters), Repair(Reason("scale_widths", parameters), output)
    )


def _select_interval(context: DiagnosticContext) -> tuple[float, float]:
    """Return the ends' levels of the first violated check's interval, or else of the widest one."""
    for outcome in context.evaluator.violations.values():
        if len(levels := outcome.check.metric.quantile_levels) == 2:
            return min(levels), max(levels)
    all_levels = context.target.quantile_levels
    level = find_widest_interval(all_levels)
    return list_interval_levels(level) if level else (all_levels[0], all_levels[-1])


def _get_center(batch: PredictionBatch) -> Array:
    levels, output = batch.quantile_levels, batch.candidate
    return output.require_score()[:, levels.index(MEDIAN_LEVEL)] if MEDIAN_LEVEL in levels else output.require_pred()
