"""A named reference changes nothing in the checks of several outputs that do not use it."""

import numpy as np

from pytest_modelquality import evaluate


def test_unused_reference_does_not_change_the_interval():
    values = np.random.default_rng(0).normal(size=(6, 200))
    data = dict(zip(["a", "b", "a_hat", "b_hat", "a_old", "b_old"], values, strict=True))
    columns = {"y_true": ["a", "b"], "y_pred": ["a_hat", "b_hat"]}
    (check,) = evaluate(data, "median_ae <= 9", columns=columns).result.checks
    (other,) = evaluate(data, "median_ae <= 9", columns=columns, references={"old": ["a_old", "b_old"]}).result.checks
    assert check.low < check.value < check.high
    assert (other.low, other.high) == (check.low, check.high)
