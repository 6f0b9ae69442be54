"""Synthetic daily counts of house viewings per estate agency, and a small forecaster of them."""

import numpy as np
from houses import BUG

AGENCY_COUNT, DAY_COUNT, HORIZON = 30, 112, 7
WEEKDAY_FACTORS = (0.6, 0.7, 0.8, 0.9, 1.1, 1.8, 1.1)
AGENCIES = np.array([f"agency {index + 1}" for index in range(AGENCY_COUNT)])
DATES = np.datetime64("2026-01-05") + np.arange(DAY_COUNT).astype("timedelta64[D]")


def generate_counts():
    """Return a matrix with one row per agency and one column per day."""
    random = np.random.RandomState(3)
    return random.poisson(np.outer(random.uniform(20, 200, AGENCY_COUNT), np.resize(WEEKDAY_FACTORS, DAY_COUNT)))


def to_table(counts, dates):
    return {"agency": AGENCIES.repeat(len(dates)), "date": np.tile(dates, AGENCY_COUNT), "viewings": counts.ravel()}


def iter_backtest():
    """Forecast each of the last three weeks by the mean of each weekday before it, with an 80% interval."""
    counts = generate_counts()
    for end in range(DAY_COUNT - 3 * HORIZON, DAY_COUNT, HORIZON):
        forecast = counts[:, :end].reshape(AGENCY_COUNT, -1, HORIZON).mean(axis=1)
        if BUG == "late":
            forecast = np.roll(forecast, 1, axis=1)
        forecast = forecast.ravel()
        half_width = 1.33 * np.sqrt(forecast) / (2 if BUG == "narrow" else 1)
        yield {
            **to_table(counts[:, end : end + HORIZON], DATES[end : end + HORIZON]),
            "cutoff": np.full(len(forecast), DATES[end - 1]),
            "forecast": forecast,
            "low": forecast - half_width,
            "high": forecast + half_width,
        }
