"""Helpers that tests of several packages share."""

import pytest

from pytest_modelquality import ModelQualityError, evaluate


def run_check(data, check, **settings):
    return evaluate(data, check, **settings).result.checks[0]


def split_into_batches(columns):
    """Yield three interleaved batches, so that every segment spans them."""
    return ({name: values[start::3] for name, values in columns.items()} for start in range(3))


def expect_error(code, **parameters):
    """Expect a `ModelQualityError` with `code` and at least these `parameters`."""
    return pytest.raises(
        ModelQualityError, check=lambda error: error.code == code and parameters.items() <= error.parameters.items()
    )
