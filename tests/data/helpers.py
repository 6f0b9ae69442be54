"""Shared helpers for the tests of input handling."""

from contextlib import contextmanager

import dask.dataframe as dd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import ModelQualityError
from pytest_modelquality.data.label_resolution import resolve_labels
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch

INTERFACES = ("pandas", "polars", "arrow", "mapping", "batches", "dask", "parquet", "csv")


def read_resolved_batch(data, **settings):
    options = InputOptions(**settings)
    return resolve_labels(read_batch(data, options), options)


def list_values(column):
    return [column.get_value(row_index) for row_index in range(len(column.values))]


@contextmanager
def expect_error(code, **parameters):
    """Assert that the block raises a ModelQualityError with `code`, whose parameters include `parameters`."""
    with pytest.raises(ModelQualityError) as raised:
        yield raised
    assert raised.value.code == code
    assert {name: raised.value.parameters[name] for name in parameters} == parameters


def convert_frame(frame, interface, directory):
    """Return the pandas `frame` as the input type `interface`."""
    if interface == "parquet":
        frame.to_parquet(directory / "predictions.parquet")
        return directory / "predictions.parquet"
    if interface == "csv":
        frame.to_csv(directory / "predictions.csv", index=False)
        return directory / "predictions.csv"
    batch_size = len(frame) // 4 + 1
    return {
        "pandas": lambda: frame,
        "polars": lambda: pl.from_pandas(frame),
        "arrow": lambda: pa.Table.from_pandas(frame, preserve_index=False),
        "mapping": lambda: {name: frame[name].to_numpy() for name in frame},
        "batches": lambda: (frame.iloc[start : start + batch_size] for start in range(0, len(frame), batch_size)),
        "dask": lambda: dd.from_pandas(frame, npartitions=4),
    }[interface]()
