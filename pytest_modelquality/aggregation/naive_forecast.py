"""The dummy of a forecast, which repeats each series' last target, or its last season."""

from statistics import NormalDist

import numpy as np

from ..data.batch import CANDIDATE, ModelKey, ModelOutput, PredictionBatch
from ..data.forecast_times import to_time_axis
from ..data.target import WINDOW_KEY
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric

NAIVE_FORECAST = ModelKey("naive forecast", CANDIDATE.pred_role, CANDIDATE.score_role)


def get_season(metric: BoundMetric) -> int:
    metric = metric.innermost
    return int(metric.arguments.get("season", 1)) if metric.definition.is_builtin else 1


def predict_naive(batch: PredictionBatch, season: int = 1) -> ModelOutput:
    """Return the seasonal naive forecast, with NaN where the history is too short.

    Its quantiles are those of a random walk with normal steps, whose variance is that of the history's.
    """
    if (history := batch.target.history) is None:
        raise ModelQualityError(
            "With series_id, `dummy` is the naive forecast, which needs the history. Give `history_file` or "
            "`history_fixture`, or history= to `evaluate`.",
            code="dummy_needs_history",
        )
    windows = batch.keys[WINDOW_KEY].values
    steps = history.count_steps(windows, to_time_axis(batch.keys["time"]).values)
    pred = history.predict_naive(windows, steps, season)
    if not batch.quantile_levels:
        return ModelOutput(pred)
    stds = np.sqrt(np.nan_to_num(history.get_scales(season, 2))[windows] * ((steps - 1) // season + 1))
    z_scores = np.array(list(map(NormalDist().inv_cdf, batch.quantile_levels)))
    return ModelOutput(pred, pred[:, np.newaxis] + stds[:, np.newaxis] * z_scores)


def attach_naive_forecast(batch: PredictionBatch, metric: BoundMetric) -> PredictionBatch:
    """Return `batch` with the dummy of `metric` as the model `NAIVE_FORECAST`."""
    output = predict_naive(batch, get_season(metric))
    is_missing = np.isnan(output.require_pred()) & (batch.weight is None or batch.weight > 0)
    # A scaled error is undefined for such a series anyway, and may skip it.
    if "history" not in metric.definition.required_roles and is_missing.any():
        series_count, names = batch.target.require_history().name_windows(
            np.unique(batch.keys[WINDOW_KEY].values[is_missing]), 1
        )
        raise ModelQualityError(
            f"`dummy` is the naive forecast, but the history has no target to repeat for {series_count:,} series. "
            "Remove those rows, or compare with a column of your own under `references`.",
            details=f"For example, {names[0]}.",
            code="dummy_needs_history",
        )
    return batch.with_output(NAIVE_FORECAST, output)
