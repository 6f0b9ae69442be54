"""Small batches and files are concatenated before validation, and types are assumed from the first rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality import ModelQualityError, Predictions, evaluate
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.io import column_types
from pytest_modelquality.io.files import read_files

BATCH_BUILDERS = {
    "arrays": lambda columns: {name: np.array(values) for name, values in columns.items()},
    "lists": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "predictions": lambda columns: Predictions(columns.pop("y_true"), columns.pop("y_pred"), features=columns),
}


def iter_batches(build_batch, invalid_index=None):
    for index in range(40):
        y_pred = [index + 0.5, np.nan if index == invalid_index else 2.0 * index]
        yield build_batch({"y_true": [1.0 * index] * 2, "y_pred": y_pred, "shop": ["a", "b" * (1 + index // 20)]})


@pytest.mark.parametrize("build_batch", BATCH_BUILDERS.values(), ids=BATCH_BUILDERS)
def test_small_batches_keep_their_values(build_batch):
    checks = [f"mae <= 99 where shop == {shop}" for shop in ("a", "b", "bb")]
    assert [check.value for check in evaluate(iter_batches(build_batch), *checks).result.checks] == [0.5, 9.5, 29.5]


@pytest.mark.parametrize("build_batch", BATCH_BUILDERS.values(), ids=BATCH_BUILDERS)
def test_error_names_the_small_batch_and_its_row(build_batch, assert_error):
    with assert_error("missing_values", "row 1 of batch 22", row_count=2):
        evaluate(iter_batches(build_batch, invalid_index=21), "mae <= 99")


def test_length_mismatches_of_two_batches_do_not_cancel(assert_error):
    batches = [([1.0], [1.0])] * 9 + [([1.0, 2.0], [1.0]), ([3.0], [2.0, 3.0])]
    with assert_error("length_mismatch"):
        evaluate(iter(batches), "mae <= 1")


def test_small_batches_of_series_with_reordered_indexes_are_rejected(assert_error):
    target = pd.Series([1.0, 2.0])
    with assert_error("reordered_index"):
        evaluate(iter([{"y_true": target, "y_pred": target}] * 9 + [{"y_true": target, "y_pred": target[::-1]}]))


def test_invalid_batch_is_reported_before_the_stream_is_twice_as_long():
    batches = iter([([1.0], [np.nan if index == 20 else 1.0]) for index in range(100)])
    with pytest.raises(ModelQualityError):
        evaluate(batches, "mae <= 1")
    assert len(list(batches)) >= 58


def test_scalar_query_id_applies_to_its_small_batch():
    batches = (Predictions([index % 2, 1 - index % 2], y_score=[0.9, 0.1], query_id=index) for index in range(20))
    assert evaluate(batches, "mrr >= 0").metrics["mrr"] == pytest.approx(0.75)


def write_parts(directory, replacements, separator=","):
    for index in range(6):
        rows = replacements.get(index, f"{index}.5,1,a\n{index}.25,2,b".replace(",", separator))
        (directory / f"part-{index}.csv").write_text(f"title\ny_true{separator}y_pred{separator}shop\n{rows}")


def test_small_files_are_read_as_one_batch(tmp_path, read_columns):
    write_parts(tmp_path, {2: "", 3: '7,8,"c"\r\n\r\n'})
    columns = read_columns("*.csv")
    assert columns["y_true"] == [0.5, 0.25, 1.5, 1.25, 7, 4.5, 4.25, 5.5, 5.25]
    assert "".join(columns["shop"]) == "ababcabab"
    assert {batch.name for batch in read_files("*.csv", tmp_path, InputOptions(), (), True, ())} == {"part-0.csv"}


@pytest.mark.parametrize(
    ("rows", "code", "line_number"),
    [
        ("x,1,a", "non_numeric_values", 3),
        ("1,1,a\n\n1,,a\n", "missing_values", 5),
        ("1,1,a\n1,1", "cell_count_mismatch", 4),
        ('1,1,"a\n', "unclosed_quote", 3),
        ("1,1,a\ny_true,y_pred,shop\n", "repeated_header", 4),
    ],
)
def test_error_names_the_small_file_and_its_line(tmp_path, read_columns, assert_error, rows, code, line_number):
    write_parts(tmp_path, {3: rows})
    with assert_error(code, f"part-3.csv, line {line_number}"):
        read_columns("*.csv", task="regression")


def test_total_row_of_a_small_file_is_rejected(tmp_path, read_columns, assert_error):
    for index, label in enumerate(["a", "Total", "b"]):
        (tmp_path / f"part-{index}.csv").write_text(f"shop,y_true,y_pred\nc,1,1\n{label},1,1\n")
    with assert_error("total_row", "part-1.csv, line 3"):
        read_columns("*.csv")


@pytest.mark.parametrize(
    ("separator", "rows", "expected"), [(";", "1,5;1;a", 1.5), (",", '"1,5",1,a', 1.5), (",", "1.200.300,1,a", 1200300)]
)
def test_small_file_keeps_its_own_number_style(tmp_path, read_columns, separator, rows, expected):
    write_parts(tmp_path, {3: rows}, separator)
    assert read_columns("*.csv")["y_true"][5:8] == [2.25, expected, 4.5]


@pytest.mark.parametrize(
    ("last_cell", "expected"), [("7", [1.5, 7]), ("NA", [1.5, None]), ("x", ["1.50", "x"]), ("07", ["1.50", "07"])]
)
def test_cell_after_the_sample_determines_the_type(monkeypatch, read_content, last_cell, expected):
    monkeypatch.setattr(column_types, "SAMPLE_BYTES", 8)
    values = read_content("y_true,y_pred,size\n" + "1,2,1.50\n" * 9 + f"1,2,{last_cell}\n")["size"]
    assert [values[0], values[-1]] == expected


def test_word_after_many_integer_labels_makes_all_labels_text(tmp_path):
    (tmp_path / "p.csv").write_text("y_true,y_pred\n" + "1,1\n2,1\n" * 20_000 + "other,other\n")
    assert evaluate(tmp_path / "p.csv", "accuracy >= 0").metrics["accuracy"] == pytest.approx(20_001 / 40_001)
