import dask.dataframe as dd
import numpy as np
import pytest

from pytest_modelquality.aggregation import loading
from pytest_modelquality.io import batching


@pytest.fixture
def create_source(tmp_path, monkeypatch):
    """Return a function that converts a frame to a kind of source. Small inputs are streamed too."""
    monkeypatch.setattr(batching, "MIN_BATCH_ROWS", 1)
    monkeypatch.setattr(loading, "LARGE_ROW_COUNT", 1)

    def create(frame, kind):
        if kind == "csv":
            frame.to_csv(tmp_path / "rows.csv", index=False)
            return tmp_path / "rows.csv"
        if kind == "batches":
            return (frame.iloc[indices] for indices in np.array_split(np.arange(len(frame)), 40))
        return dd.from_pandas(frame, npartitions=3) if kind == "dask" else frame

    return create
