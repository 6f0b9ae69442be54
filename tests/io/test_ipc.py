import gzip
import io

import pandas as pd
import polars as pl
import pytest

COLUMNS = {"shop": ["a", None, "007", "a"], "y_pred": [4, 5, 6.5, 7], "age": [1, 2, 3, 4], "y_true": [1.5, 2, 3, 0]}
WRITERS = {
    "pandas": lambda data, file: pd.DataFrame(data).to_feather(file, chunksize=3),
    "polars": lambda data, file: pl.DataFrame(data, strict=False).write_ipc(file),
    "categorical": lambda data, file: pl.DataFrame(data, strict=False).cast({"shop": pl.Categorical}).write_ipc(file),
    "stream": lambda data, file: pl.DataFrame(data, strict=False).write_ipc_stream(file),
}


def serialize_columns(writer, data):
    WRITERS[writer](data, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("writer", WRITERS)
def test_ipc_is_read(read_content, writer):
    data = serialize_columns(writer, COLUMNS)
    assert read_content(data, "p.feather") == COLUMNS
    assert read_content(gzip.compress(data), "p.arrow.gz", read_all_features=False) == {
        name: COLUMNS[name] for name in ("y_true", "y_pred")
    }


@pytest.mark.parametrize("writer", WRITERS)
def test_errors_name_the_file_and_row(read_content, writer, assert_error):
    with assert_error("missing_values", "p.arrow, row 4", column="y_pred"):
        read_content(serialize_columns(writer, {**COLUMNS, "y_pred": [1, 2, 3, None]}), "p.arrow")
    with assert_error("corrupt_file", file="p.arrow"):
        read_content(serialize_columns(writer, COLUMNS)[:-30], "p.arrow")
