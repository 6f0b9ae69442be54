import bz2
import gzip
import lzma
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pytest_modelquality import exceptions
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.io.files import find_files, read_files

FRAME = pd.DataFrame({"y_true": [1.5, 2, 3], "y_pred": [4, 5, 6.5], "shop": ["a", "b", "007"], "age": [1, 2, 3]})
WRITERS = {
    "csv": lambda frame: frame.to_csv().encode(),
    "tsv": lambda frame: frame.to_csv(sep="\t", index=False).encode(),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "parquet": lambda frame: frame.to_parquet(),
}
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("chunk_rows", [2], indirect=True)
def test_compressed_file_is_read_unless_damaged(read_content, suffix, compression, assert_error):
    data, compress, name = WRITERS[suffix](FRAME), COMPRESSORS[compression], f"P.{suffix.upper()}{compression}"
    assert read_content(compress(data[:40]) + compress(data[40:]), name) == FRAME.to_dict("list")
    for damaged in (compress(data)[:-5], b"not what the name says"):
        with assert_error("corrupt_file", file=name):
            read_content(damaged, name)


def test_parquet_suffix_may_name_the_page_compression(read_content):
    assert read_content(FRAME.to_parquet(compression="gzip"), "p.parquet.gzip") == FRAME.to_dict("list")


def test_truncated_parquet_is_rejected(read_content, assert_error):
    with assert_error("corrupt_file", file="p.parquet"):
        read_content(FRAME.to_parquet()[:-20], "p.parquet")


def test_files_are_in_natural_order_under_any_base_directory(tmp_path):
    base_directory = tmp_path / "run[1]"
    write_files(
        base_directory, dict.fromkeys(["part-10.csv", "part-2.csv", "_late.csv", "_SUCCESS", ".part-2.csv.crc"], "")
    )
    for pattern in ("*", "**", "*.csv", "."):
        assert [path.name for path in find_files(pattern, base_directory)] == ["_late.csv", "part-2.csv", "part-10.csv"]


def test_existing_path_is_not_a_glob(tmp_path):
    write_files(tmp_path, {"p[1].csv": "", "p1.csv": ""})
    assert find_files("p[1].csv", tmp_path) == [tmp_path / "p[1].csv"]


@pytest.mark.parametrize(
    ("pattern", "code", "parameters"),
    [
        ("*.parquet", "file_not_found", {"pattern": "*.parquet"}),
        ("", "empty_path", {}),
        ("gone.csv", "file_not_found", {"pattern": "gone.csv"}),
        ("out/*", "unknown_file_format", {"file": "out/b.xls"}),
        ("delta", "versioned_table", {"table_format": "Delta"}),
        ("running", "unfinished_output", {"directory": "running"}),
    ],
)
def test_unreadable_pattern_is_rejected(tmp_path, pattern, code, parameters, assert_error):
    names = ["out/a.csv", "out/b.xls", "delta/_delta_log/0.json", "running/_temporary/0.csv", "running/1.csv"]
    write_files(tmp_path, dict.fromkeys(names, ""))
    with assert_error(code, **parameters):
        find_files(pattern, tmp_path)


def test_files_may_differ_in_order_case_and_dialect(tmp_path, read_columns):
    files = {
        "1.csv": "y_true,y_pred,v\n1,2,1.10\n",
        "2.csv": "y_true,y_pred,v\n",
        "3.csv": ";V;Y_pred;y_true\n0;b;4,5;3\n",
    }
    write_files(tmp_path, files)
    assert read_columns("*.csv") == {"y_true": [1, 3], "y_pred": [2, 4.5], "v": ["1.10", "b"]}


def test_files_with_different_columns_are_rejected(tmp_path, read_columns, assert_error):
    write_files(tmp_path, {"1.csv": "y_true,y_pred,a\n1,2,3\n", "2.csv": "y_true,y_pred,sample_weight\n1,2,3\n"})
    with assert_error("column_mismatch", file="2.csv", missing=["a"], extra=["sample_weight"]):
        read_columns("*.csv", read_all_features=False)


@pytest.mark.parametrize(
    ("suffix", "last_location"), [("csv", "p.csv, line 300001"), ("parquet", "p.parquet, row 300000")]
)
def test_large_file_is_read_in_batches_with_progress(tmp_path, suffix, last_location):
    values = np.arange(100_000, 400_000)
    (tmp_path / f"p.{suffix}").write_bytes(WRITERS[suffix](pd.DataFrame({"y_true": values, "y_pred": values})))
    raw_batches = list(read_files(f"p.{suffix}", tmp_path, InputOptions(), (), False, ()))
    targets = [read_batch(raw_batch.data, InputOptions()).y for raw_batch in raw_batches]
    assert np.array_equal(np.concatenate(targets), values)
    assert 65_000 < len(targets[0]) < 250_000
    expected_fractions = np.cumsum(list(map(len, targets))) / len(values)
    assert [raw_batch.fraction_done for raw_batch in raw_batches] == pytest.approx(expected_fractions, abs=0.02)
    assert raw_batches[-1].locate_row(len(targets[-1]) - 1) == last_location


def test_closing_early_stops_the_threads(tmp_path, chunk_rows):
    write_files(tmp_path, {"p.csv": "y_true,y_pred\n" + "1,2\n" * 50})
    initial_threads = set(threading.enumerate())
    raw_batches = read_files("p.csv", tmp_path, InputOptions(), (), False, ())
    next(raw_batches)
    raw_batches.close()
    assert set(threading.enumerate()) <= initial_threads


def test_missing_extra_is_named(tmp_path, monkeypatch, assert_error):
    write_files(tmp_path, {"p.csv": ""})
    monkeypatch.setattr(exceptions, "find_spec", lambda module: None)
    with assert_error("missing_extra", extra="files"):
        read_files("p.csv", tmp_path, InputOptions(), (), False, ())


def test_reading_does_not_import_pandas(tmp_path):
    frame = FRAME.assign(gaps=[1, None, 3], flag=[True, None, False], text=["a", None, "b"])
    for suffix, writer in WRITERS.items():
        (tmp_path / f"p.{suffix}").write_bytes(writer(frame))
    frame.to_json(tmp_path / "p.json", orient="records")
    script = """
import pathlib, sys
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.io.files import read_files
raw_batches = read_files("p.*", pathlib.Path(sys.argv[1]), InputOptions(), (), True, ())
batches = [read_batch(raw_batch.data, InputOptions()) for raw_batch in raw_batches]
print(sum(len(batch.features.get_scalar_columns()) for batch in batches), "pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split() == ["25", "False"]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", b""),
        ("csv", b'""\n'),
        ("jsonl", b"\n"),
        ("jsonl", b"[]"),
        ("parquet", pd.DataFrame().to_parquet()),
    ],
    ids=["zero bytes", "empty frame", "blank line", "empty array", "no columns"],
)
def test_empty_part_is_skipped(tmp_path, read_columns, suffix, content, assert_error):
    for index in (0, 2):
        (tmp_path / f"part-{index}.{suffix}").write_bytes(content)
    with assert_error("all_files_empty", file_count=2):
        read_columns(".")
    (tmp_path / f"part-1.{suffix}").write_bytes(WRITERS[suffix](FRAME))
    assert read_columns(".") == FRAME.to_dict("list")


def test_zero_byte_parquet_part_is_truncated(tmp_path, read_columns, assert_error):
    FRAME.to_parquet(tmp_path / "part-0.parquet")
    (tmp_path / "part-1.parquet").touch()
    with assert_error("corrupt_file", file="part-1.parquet"):
        read_columns(".")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", "y_true;y_pred;Straße\r\n1,5;2;Köln €\r\n"),
        ("p.jsonl", '{"y_true": 1.5, "y_pred": 2, "Straße": "Köln €"}\n'),
        ("p.json", '[{"y_true": 1.5, "y_pred": 2, "Straße": "Köln €"}]'),
    ],
    ids=["csv", "jsonl", "json"],
)
def test_encoding_is_required_and_applied(read_content, name, text, encoding, assert_error):
    data, expected = text.encode(encoding), {"y_true": [1.5], "y_pred": [2], "Straße": ["Köln €"]}
    assert read_content(data, name, encoding=encoding) == expected
    assert read_content(gzip.compress(data), f"{name}.gz", encoding=encoding) == expected
    with assert_error("invalid_encoding", encoding="utf-8"):
        read_content(data, name)


@pytest.mark.parametrize("data", [b"y_true,y_pred\n1,2\n", "y_true,y_pred\n1,22".encode("utf-16")[:-1]])
def test_wrong_encoding_is_named(read_content, data, assert_error):
    with assert_error("invalid_encoding", "p.csv", encoding="utf-16"):
        read_content(data, encoding="utf-16")
