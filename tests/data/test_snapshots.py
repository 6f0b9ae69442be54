"""Writes to feature arrays after an evaluation never change its report."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.exceptions import InputModifiedError

CONTAINERS = {
    "array": lambda values: {"store": values},
    "matrix": lambda values: values[:, None],
    "pandas": lambda values: pd.DataFrame({"store": values}, copy=False),
    "polars": lambda values: pl.DataFrame({"store": values}),
    "arrow": lambda values: pa.table({"store": values}),
}


def evaluate_stores(stores, features, **roles):
    rng = np.random.default_rng(0)
    y_true = rng.normal(size=len(stores))
    y_pred = y_true + rng.normal(size=len(stores)) * np.where(stores == 1, 10, 0.1)
    return evaluate(Predictions(y_true, y_pred, features=features, **roles), "mae <= 0.5")


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_overwritten_small_feature_keeps_the_first_result(container):
    stores = np.arange(2000) % 4
    expected = str(evaluate_stores(stores, container(stores)))
    report = evaluate_stores(stores, container(stores))
    stores[:] = (stores + 1) % 4
    assert " = 1" in expected
    assert str(report) == expected


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_overwritten_large_feature_is_an_error(container):
    stores = np.arange(1_000_004) % 4.0
    stores[0] = np.nan
    report = evaluate_stores(stores, container(stores))
    stores[1:] = np.roll(stores[1:], 1)
    with pytest.raises(InputModifiedError):
        str(report)


@pytest.mark.parametrize("container", [list, pd.Series, lambda values: np.array(values, object), np.array])
def test_overwritten_text_feature_and_row_id_keep_the_first_result(container):
    stores, row_ids = np.arange(2000) % 4, np.arange(2000)
    names = container(["abcd"[store] for store in stores])
    expected = str(evaluate_stores(stores, {"store": names}, row_id=row_ids))
    report = evaluate_stores(stores, {"store": names}, row_id=row_ids)
    names[:], row_ids[:] = ["z"] * 2000, 0
    assert str(report) == expected
