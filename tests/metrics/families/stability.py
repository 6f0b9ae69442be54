"""References for the metrics that compare a model's output with the baseline's."""

import math
from collections import Counter
from functools import partial

import numpy as np

from tests.metrics.examples import make_example


def _add_baseline(name, weights):
    data, rng = make_example(name, weights), np.random.default_rng(0)
    is_changed, order = rng.random(len(data["y_true"])) < 0.3, rng.permutation(len(data["y_true"]))
    source_indices = np.where(is_changed, order, np.arange(len(order)))
    roles = {"y_pred": "baseline_pred", "y_score": "baseline_score"}
    return data | {roles[role]: data[role][source_indices] for role in roles if role in data}, {}


EXAMPLES = {
    f"{name}, {weights}": _add_baseline(name, weights)
    for name in ("binary", "tied", "multiclass", "prices", "counts")
    for weights in ("none", "whole", "fractional")
}


def _compute_flip_rate(data, is_negative):
    if "y_score" not in data:
        return None
    is_flipped = data["y_pred"] != data["baseline_pred"]
    if is_negative:
        is_flipped &= data["baseline_pred"] == data["y_true"]
    return np.average(is_flipped, weights=data.get("sample_weight"))


def _compute_psi(data, bin_count):
    weights, score = data.get("sample_weight", np.ones(len(data["y_true"]))), data.get("y_score")
    columns = data["y_pred"], data["baseline_pred"]
    if score is None or score.ndim == 1:
        columns = columns if score is None else (score, data["baseline_score"])
        # The small shift keeps a level that equals a cumulative proportion from being rounded above it.
        levels = np.arange(1, bin_count) / bin_count - 1e-13
        edges = np.quantile(columns[1], levels, weights=weights, method="inverted_cdf").tolist()
        columns = [
            [(sum(edge < value for edge in edges), edges.count(value) > 1) for value in column] for column in columns
        ]
    actual, expected = Counter(), Counter()
    for actual_bin, expected_bin, proportion in zip(*columns, weights / weights.sum(), strict=True):
        actual[actual_bin] += proportion
        expected[expected_bin] += proportion
    pairs = ((max(actual[key], 1e-4), max(expected[key], 1e-4)) for key in actual | expected)
    return math.fsum((a - b) * math.log(a / b) for a, b in pairs)


REFERENCES = {
    "flip_rate": partial(_compute_flip_rate, is_negative=False),
    "negative_flip_rate": partial(_compute_flip_rate, is_negative=True),
    "psi": partial(_compute_psi, bin_count=10),
    "psi(bins=4)": partial(_compute_psi, bin_count=4),
}
