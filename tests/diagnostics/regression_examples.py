"""Synthetic house prices, with faults injected into the predictions."""

import numpy as np
import pytest

from pytest_modelquality import Predictions

ROW_COUNT = 1000
RNG = np.random.default_rng(0)
AREA, REGION = RNG.uniform(40, 200, ROW_COUNT), RNG.choice(["east", "north", "south", "west"], ROW_COUNT)
EXPECTED_PRICE = 50_000 + 1500 * AREA
Y = EXPECTED_PRICE + RNG.normal(0, 10_000, ROW_COUNT)
PRED, BASELINE_PRED = EXPECTED_PRICE + RNG.normal(0, 2000, (2, ROW_COUNT))
NOISE = RNG.normal(size=ROW_COUNT)
OUTLIER_MASK = np.arange(ROW_COUNT) % 250 == 7
CHECK = "mae <= 9000"

# The kind, the faulty predictions, the pattern code, and some of the pattern's parameters.
FAULTS = [
    ("constant", np.full(ROW_COUNT, 7.0), "constant_value", {"value": 7}),
    ("constant", 230_000 + NOISE, "nearly_constant_value", {"value": pytest.approx(230_000, abs=1)}),
    ("sign", -PRED, "negated", {}),
    ("sign", 460_000 - PRED, "reflected", {"intercept": pytest.approx(460_000, rel=0.01)}),
    ("log", np.log(PRED), "log_predictions", {"transform": "log"}),
    ("log", np.log10(PRED), "log_predictions", {"transform": "log10"}),
    ("log", np.log2(PRED), "log_predictions", {"transform": "log2"}),
    ("square_root", np.sqrt(PRED), "square_roots", {"transform": "sqrt"}),
    ("units", PRED / 1000, "wrong_units", {"factor": pytest.approx(0.001, rel=0.01), "conversion": 1000}),
    ("units", PRED * 2.20462, "wrong_units", {"conversion": 2.20462}),
    ("units", PRED * 1.2, "wrong_units", {"factor": pytest.approx(1.2, abs=0.005), "conversion": None}),
    ("standardized", (PRED - 228_000) / 71_000, "z_score_predictions", {}),
    ("standardized", (PRED - 80_000) / 300_000, "min_max_predictions", {}),
    ("row_shift", np.roll(PRED, 1), "row_shift", {"lag": 1, "is_delayed": True}),
    ("row_shift", np.roll(PRED, -12), "row_shift", {"lag": 12, "is_delayed": False}),
    (
        "row_shift",
        np.append(np.delete(PRED, 600), PRED[-1]),
        "partial_row_shift",
        {"fraction": pytest.approx(0.4, abs=0.005)},
    ),
    ("shuffled", RNG.permutation(PRED), "shuffled_rows", {"is_sorted": False}),
    ("shuffled", np.sort(PRED), "shuffled_rows", {"is_sorted": True}),
    ("shuffled", PRED[::-1], "reversed_rows", {}),
    ("shuffled", PRED[np.argsort(REGION, kind="stable")], "sorted_rows", {"column": "region"}),
    ("clipped", np.minimum(PRED, 280_000), "clipped", {}),
    ("clipped", np.maximum(PRED, 180_000), "clipped", {}),
    ("clipped", PRED.clip(180_000, 280_000), "clipped_at_both_ends", {}),
    ("bias", PRED + 30_000, "target_offset", {"offset": pytest.approx(30_000, abs=1000), "is_high": True}),
    ("bias", PRED - 9000, "target_offset", {"offset": pytest.approx(9000, abs=1000), "is_high": False}),
    ("shrunk", PRED.mean() + (PRED - PRED.mean()) / 2, "shrunk", {"slope": pytest.approx(2, abs=0.05)}),
    (
        "outliers",
        np.where(OUTLIER_MASK, PRED * 100, PRED),
        "prediction_outliers",
        {"outlier_count": 4, "row_count": 1000},
    ),
    ("outliers", np.where(np.arange(ROW_COUNT) % 50, PRED, -1), "prediction_outliers", {"outlier_count": 20}),
]


def build_predictions(pred, baseline_pred=None, y=Y):
    return Predictions(y, pred, baseline_pred=baseline_pred, features={"area": AREA, "region": REGION})
