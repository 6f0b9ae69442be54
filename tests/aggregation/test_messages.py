"""The wording of the errors that aggregation raises."""

import datetime

import numpy as np
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from tests.aggregation.helpers import make_data

DATES = [datetime.datetime(2026, 1, 30), datetime.datetime(2026, 1, 31)]
CASES = [
    (make_data(shop=["a", "b"]), "mae <= 9 per shops", {}),
    (make_data(x=["a", "b"]), "mae <= 9 where x > 1", {}),
    (make_data(x=["30/01/26", "31/01/26"]), "mae <= 9 where x != 2026-01-30", {}),
    (make_data(x=["30,0", "?"]), "mae <= 9 where x != 30", {}),
    (make_data(x=["1.1", "1.10"]), "mae <= 9 where x != 1.100", {}),
    (make_data(x=[1, 2]), "mae <= 9 where x = 1,000", {}),
    (make_data(x=[1, 2]), "mae <= 9 where x != 1k", {}),
    (make_data(x=[20260130, 20260131]), "mae <= 9 where x != 2026-01-30", {}),
    (make_data(x=DATES), "mae <= 9 where x > 5", {}),
    (make_data(x=DATES), "mae <= 9 where x > 2026-01-30T10:00Z", {}),
    (make_data(x=["a", "b"]), "mae <= 9 per x", {"bins": {"x": [1]}}),
    (([1, 2], [1, 2]), "mae <= 9 anywhere", {}),
    (([1.5, 2], [1, 2]), "accuracy >= 0.5", {}),
    (([0, 1], [0, 1]), "log_loss <= 1", {}),
    (Predictions([0, 1], y_score=[-2, 3]), "accuracy >= 0.5", {}),
    ((np.arange(8000), np.arange(8000)), "accuracy >= 0.5 per y_true", {}),
    (iter([]), "mae <= 9", {}),
]


def test_error_messages(assert_snapshot):
    messages = []
    for source, check, settings in CASES:
        with pytest.raises(ModelQualityError) as caught:
            evaluate(source, check, **settings)
        messages.append(f"[{caught.value.code}] {caught.value}\n")
    assert_snapshot("".join(messages))
