"""Synthetic calibrated scores, with faults injected into them."""

import numpy as np
from scipy.special import expit

from pytest_modelquality import Predictions

ROW_COUNT = 2000
RNG = np.random.default_rng(0)
LOGIT = RNG.normal(-3, 3, ROW_COUNT)
IS_FRAUD = RNG.random(ROW_COUNT) < expit(LOGIT)
SCORE, BASELINE_SCORE = expit(LOGIT), expit(LOGIT + RNG.normal(0, 0.1, ROW_COUNT))
SHOP = RNG.choice(["a", "b", "c", "d", "e"], ROW_COUNT)
ANIMAL_CLASSES = np.array(["bird", "cat", "dog", "fish"])
ANIMAL_LOGITS = RNG.normal(0, 3, (ROW_COUNT, 4))
ANIMAL_Y = ANIMAL_CLASSES[(ANIMAL_LOGITS + RNG.gumbel(size=ANIMAL_LOGITS.shape)).argmax(axis=1)]
CHECKS = ("f1 >= 0.66", "roc_auc >= 0.9", "log_loss <= 0.3")

# The kind, the faulty scores, the checks, the pattern code, and some of the pattern's parameters.
FAULTS = [
    ("constant", np.full(ROW_COUNT, 0.2), CHECKS, "constant_score", {}),
    ("flipped", 1 - SCORE, CHECKS, "flipped_scores", {"positive": "fraud", "negative": "ok"}),
    ("row_shift", np.roll(SCORE, 2), CHECKS, "row_shift", {"lag": 2}),
    ("shuffled", RNG.permutation(SCORE), CHECKS, "shuffled_rows", {}),
    ("threshold", expit(LOGIT - 3), CHECKS[:2], "wrong_threshold", {"is_high": True}),
    ("threshold", expit(LOGIT + 3), CHECKS[:2], "wrong_threshold", {"is_high": False}),
    ("miscalibrated", expit(LOGIT + 3), CHECKS, "shifted_prior", {"label": "fraud", "is_high": True}),
    ("miscalibrated", expit(LOGIT * 4), CHECKS, "wrong_confidence", {"is_overconfident": True}),
    ("miscalibrated", LOGIT, CHECKS[1:], "raw_scores", {}),
]


def build_predictions(score, baseline_score=None, is_predicted_fraud=None):
    y = np.where(IS_FRAUD, "fraud", "ok")
    pred = None if is_predicted_fraud is None else np.where(is_predicted_fraud, "fraud", "ok")
    return Predictions(y, pred, y_score=score, baseline_score=baseline_score, features={"shop": SHOP})
