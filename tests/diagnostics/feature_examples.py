"""A synthetic price model with a known formula, so that a fault's feature and size are known exactly."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from pytest_modelquality import Predictions

ROW_COUNT = 800
_RNG = np.random.default_rng(0)
_AREA = _RNG.normal(100, 25, ROW_COUNT)
FEATURES = pd.DataFrame(
    {
        "area": _AREA,
        "rooms": np.round(_AREA / 25 + _RNG.normal(0, 1, ROW_COUNT)),
        "age": _RNG.uniform(0, 60, ROW_COUNT),
        "floor": _RNG.integers(0, 12, ROW_COUNT),
        "district": _RNG.choice(["center", "east", "harbor", "west"], ROW_COUNT),
        "latency": _RNG.exponential(size=ROW_COUNT),
    }
)
DISTRICT_EFFECTS = {"center": 70, "east": 0, "harbor": 30, "west": -40}
EXCHANGED_DISTRICTS = FEATURES.district.replace({"center": "west", "west": "center"})
SHUFFLED_AREA = _RNG.permutation(_AREA)
NOISE = _RNG.normal(size=ROW_COUNT)


def predict_price(features):
    district_effects = features["district"].map(DISTRICT_EFFECTS).to_numpy()
    area, rooms, age, floor = (features[name].fillna(0).to_numpy() for name in ("area", "rooms", "age", "floor"))
    return 300 + 2 * area + 12 * rooms - 1.5 * age + 6 * floor + district_effects


BASELINE_PRED = predict_price(FEATURES)
Y = BASELINE_PRED + _RNG.normal(0, 15, ROW_COUNT)
CHECK = "mae does not regress"


def build_predictions(pred, features=FEATURES, predict=None):
    return Predictions(Y, pred, baseline_pred=BASELINE_PRED, features=features, predict=predict)


def build_classifier_predictions(served_features, output_type):
    """Return the predictions of a classifier that thresholds the price."""
    center = BASELINE_PRED.mean()
    logits, baseline_logits = ((pred - center) / 15 for pred in (predict_price(served_features), BASELINE_PRED))
    encode = {
        "probabilities": expit,
        "logits": np.asarray,
        "labels": lambda values: (values > 0).astype(int),
        "three classes": lambda values: softmax(np.outer(values, [-1, 0, 1]) + np.array([0, 2, 0]), axis=1),
    }[output_type]
    y = np.digitize(Y - center, [-30, 30] if output_type == "three classes" else [0])
    roles = ("y_pred", "baseline_pred") if output_type == "labels" else ("y_score", "baseline_score")
    outputs = dict(zip(roles, map(encode, (logits, baseline_logits)), strict=True))
    return Predictions(y, **outputs, features=FEATURES)
