from contextlib import contextmanager

import numpy as np
import pytest

from pytest_modelquality.data.concatenation import concatenate_batches
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.exceptions import ModelQualityError
from pytest_modelquality.io.batching import validate_raw_batch
from pytest_modelquality.io.files import read_files, read_with_retry
from pytest_modelquality.io.readers import base


@pytest.fixture(params=[1, 3, 100_000], ids="chunk_rows={}".format)
def chunk_rows(request, monkeypatch):
    """Repeat a test for several chunk sizes, since no result may depend on the chunk boundaries."""
    monkeypatch.setattr(base, "CHUNK_ROWS", request.param)


@pytest.fixture
def read_columns(tmp_path, chunk_rows):
    """Provide a function that returns the validated columns of the files that match a pattern, as lists."""

    def read_columns(pattern, required_columns=(), read_all_features=True, **settings):
        options = InputOptions(**settings)

        def read_batches(is_optimistic):
            raw_batches = read_files(pattern, tmp_path, options, required_columns, read_all_features, (), is_optimistic)
            return [validate_raw_batch(raw_batch, options) for raw_batch in raw_batches]

        batch = concatenate_batches(read_with_retry(read_batches))
        roles = {"y_true": batch.y, "y_pred": batch.candidate.pred}
        if batch.target.is_classification:
            labels = np.array(batch.target.classes.names, object)
            roles = {role: labels[codes] for role, codes in roles.items() if codes is not None}
        roles |= {"y_score": batch.candidate.score, "sample_weight": batch.weight}
        columns = {**batch.features, **({"row_id": batch.ids.to_uniform_type()} if batch.ids else {})}
        return {
            **{role: values.tolist() for role, values in roles.items() if values is not None},
            **{name: [column.get_value(index) for index in range(len(batch))] for name, column in columns.items()},
        }

    return read_columns


@pytest.fixture
def read_content(tmp_path, read_columns):
    """Provide a function that writes text or bytes to a file, and returns its columns."""

    def read_content(content, name="p.csv", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_columns(name, **settings)

    return read_content


@pytest.fixture
def assert_error():
    """Provide a context manager that expects an error with a code, a location and at least the given parameters."""

    @contextmanager
    def assert_error(code, location=None, **parameters):
        with pytest.raises(ModelQualityError) as caught:
            yield caught
        error = caught.value
        assert error.code == code, error
        assert {name: error.parameters[name] for name in parameters} == parameters
        if location and "row_indices" in error.parameters:
            assert error.details.startswith(f"At {location} (")
        elif location:
            assert error.parameters["location"] == location

    return assert_error
