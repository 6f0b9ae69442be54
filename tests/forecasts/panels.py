"""Synthetic panels in the layout of statsforecast's `cross_validation`."""

import numpy as np
import pandas as pd

LEVELS = {0.1: "model-lo-80", 0.5: "model-median", 0.9: "model-hi-80"}
POINT_COLUMNS = {"y_true": "y", "y_pred": "model", "series_id": "unique_id", "time": "ds", "cutoff": "cutoff"}
COLUMNS = {**POINT_COLUMNS, "y_quantiles": LEVELS}


def make_panel(series_count=12, length=60, horizon=5, window_count=3, seed=0, freq="D"):
    """Return a backtest and the whole series. Sizes differ widely, and the 80% interval is calibrated."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.normal(3, 1, (series_count, 1)))
    means = sizes * (10 + 2 * np.sin(np.arange(length) * 2 * np.pi / 7 + rng.uniform(0, 7, (series_count, 1))))
    targets = means + sizes * rng.normal(0, 0.5, means.shape)
    times = pd.date_range("2020-01-01", periods=length, freq=freq)
    names = np.array([f"store {index}" for index in range(series_count)])
    history = pd.DataFrame(
        {"unique_id": names.repeat(length), "ds": np.tile(times, series_count), "y": targets.ravel()}
    )
    windows = []
    for start in range(length - horizon * window_count, length, horizon):
        steps = slice(start, start + horizon)
        pred = (means[:, steps] + sizes * rng.normal(0, 0.1, (series_count, horizon))).ravel()
        half_width = 1.2816 * 0.51 * sizes.repeat(horizon)
        columns = {
            "unique_id": names.repeat(horizon),
            "ds": np.tile(times[steps], series_count),
            "cutoff": times[start - 1],
            "y": targets[:, steps].ravel(),
            "model": pred,
            "model-lo-80": pred - half_width,
            "model-median": pred * 0.999,
            "model-hi-80": pred + half_width,
        }
        windows.append(pd.DataFrame(columns))
    return pd.concat(windows).sort_values(["unique_id", "cutoff", "ds"], ignore_index=True), history


def scale_errors(frame, factor):
    """Return `frame` with the forecast and its quantiles `factor` times as far from the targets."""
    return frame.assign(**{name: frame.y + factor * (frame[name] - frame.y) for name in ("model", *LEVELS.values())})
