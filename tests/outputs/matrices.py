"""Synthetic predictions with several outputs or labels."""

import numpy as np

OUTPUT_NAMES = ["age", "height", "price"]
OUTPUT_SCALES = np.array([1.0, 10, 1000])


def generate_outputs(seed=0, row_count=300):
    """Return positive targets of three scales, and two equally good predictions of them."""
    rng = np.random.default_rng(seed)
    y = rng.normal(10, 1, (row_count, 3))
    return [values * OUTPUT_SCALES for values in (y, *(y + rng.normal(0, 0.3, y.shape) for _ in range(2)))]


def generate_labels(seed=0, row_count=300, label_count=4):
    """Return indicators, and two equally good matrices of probabilities for them."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(np.linspace(-2, 0.5, label_count), 2.5, (row_count, label_count))
    y = (logits + rng.logistic(size=logits.shape) > 0).astype(int)
    return y, *(1 / (1 + np.exp(-logits - rng.normal(0, 0.3, y.shape))) for _ in range(2))
