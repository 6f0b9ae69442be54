"""The model checks by exhaustive search, on tables so small that every row takes every observed value."""

from functools import partial
from itertools import pairwise

import numpy as np
from sklearn.metrics import log_loss, mean_absolute_error

from pytest_modelquality import Predictions

FEATURES = np.array([[0, 1], [1, 0], [2, 2], [3, -1], [4, 0], [2, 1]], float)
WEIGHTS = np.array([1, 2, 0.5, 3, 1, 1])


def predict_values(features):
    return features[:, 0] * features[:, 1] + 0.3 * features[:, 0]


def predict_scores(features):
    return 1 / (1 + np.exp(1.1 - predict_values(features)))


def predict_labels(features):
    return (predict_scores(features) >= 0.5).astype(int)


LABELS, TARGETS = np.array([0, 0, 1, 1, 0, 1]), np.array([0.5, 1, 4, -3, 2, 2])
EXAMPLES = {
    "regressor": (Predictions(TARGETS, predict_values(FEATURES), features=FEATURES, predict=predict_values), {}),
    "weighted": (
        Predictions(
            TARGETS, predict_values(FEATURES), sample_weight=WEIGHTS, features=FEATURES, predict=predict_values
        ),
        {},
    ),
    "scores": (Predictions(LABELS, y_score=predict_scores(FEATURES), features=FEATURES, predict=predict_scores), {}),
    "labels": (
        Predictions(LABELS, predict_labels(FEATURES), features=FEATURES, predict=predict_labels),
        {"task": "classification"},
    ),
}


def predict_variants(predict, row, values):
    return predict(np.array([[value, row[1]] for value in values]))


def compute_monotonic_rate(data, *, sign, **settings):
    curves = (sign * predict_variants(data.predict, row, sorted(FEATURES[:, 0])) for row in FEATURES)
    return np.average(
        [any(low > high for low, high in pairwise(curve)) for curve in curves], weights=data.sample_weight
    )


def compute_invariance_rate(data, *, tolerance, **settings):
    is_regressor = data.predict is predict_values

    def is_changed(predict, row, min_change):
        return np.abs(predict_variants(predict, row, FEATURES[:, 0]) - predict(row[None])).max() > min_change

    violations = [
        (not is_regressor and is_changed(predict_labels, row, 0))
        or ((is_regressor or tolerance > 0) and is_changed(data.predict, row, tolerance))
        for row in FEATURES
    ]
    return np.average(violations, weights=data.sample_weight)


def compute_importance(data, **settings):
    compute_loss = partial(
        log_loss if data.y_score is not None else mean_absolute_error, sample_weight=data.sample_weight
    )
    losses = [
        compute_loss(data.y_true, data.predict(np.column_stack([np.roll(FEATURES[:, 0], shift), FEATURES[:, 1]])))
        for shift in range(len(FEATURES))
    ]
    return np.mean(losses[1:]) / losses[0] - 1


REFERENCES = {
    "monotonic_violation_rate(increasing=x0)": partial(compute_monotonic_rate, sign=1),
    "monotonic_violation_rate(decreasing=x0)": partial(compute_monotonic_rate, sign=-1),
    "invariance_violation_rate(feature=x0)": partial(compute_invariance_rate, tolerance=0),
    "invariance_violation_rate(feature=x0, tolerance=0.2)": partial(compute_invariance_rate, tolerance=0.2),
    "invariance_violation_rate(feature=x0, tolerance=2.5)": partial(compute_invariance_rate, tolerance=2.5),
    "permutation_importance(feature=x0)": compute_importance,
}
