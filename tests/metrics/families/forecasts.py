"""utilsforecast's values for the metrics of forecasts."""

from functools import partial

import numpy as np
from utilsforecast import losses

from tests.forecasts.panels import COLUMNS, LEVELS, make_panel


def make_example(**arguments):
    frame, history = make_panel(**arguments)
    return frame, {"columns": COLUMNS, "history": history}


def compute_scaled_error(loss, season, frame, history, **_):
    history = history.sort_values(["unique_id", "ds"])
    return loss(frame, ["model"], season, history)["model"].mean()


def pool_series(frame):
    return frame.drop(columns="cutoff").assign(unique_id="all")


def compute_wql(frame, **_):
    return losses.scaled_crps(pool_series(frame), {"model": list(LEVELS.values())}, np.array(list(LEVELS)))["model"][0]


def compute_quantile_loss(frame, **_):
    return losses.quantile_loss(pool_series(frame), {"model": LEVELS[0.9]}, q=0.9)["model"][0]


EXAMPLES = {
    "daily": make_example(),
    "monthly": make_example(series_count=3, length=40, horizon=2, window_count=6, seed=1, freq="MS"),
    "one series": make_example(series_count=1, window_count=1, horizon=20, seed=2),
}
REFERENCES = {
    "mase": partial(compute_scaled_error, losses.mase, 1),
    "mase(season=7, undefined=skip)": partial(compute_scaled_error, losses.mase, 7),
    "rmsse": partial(compute_scaled_error, losses.rmsse, 1),
    "rmsse(season=12, undefined=skip)": partial(compute_scaled_error, losses.rmsse, 12),
    "wql": compute_wql,
    "quantile_loss(q=0.9)": compute_quantile_loss,
    "coverage(level=0.8)": lambda frame, **_: losses.coverage(pool_series(frame), ["model"], 80)["model"][0],
    "interval_width(level=0.8)": lambda frame, **_: np.mean(frame[LEVELS[0.9]] - frame[LEVELS[0.1]]),
    "interval_score(level=0.8)": lambda frame, **_: losses.winkler_score(pool_series(frame), ["model"], 80)["model"][0],
}
