import datetime
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet


@pytest.fixture
def read_table(tmp_path, read_columns):
    def read_table(columns, **settings):
        parquet.write_table(pa.table(columns), tmp_path / "p.parquet", row_group_size=4)
        return read_columns("p.parquet", **settings)

    return read_table


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, None, -3], pa.int8()), [1, None, -3]),
        (pa.array([1, 2, 2**32 - 1], pa.uint32()), [1, 2, 2**32 - 1]),
        (pa.array([0.1, None, 2.5], pa.float32()), [0.1, None, 2.5]),
        (pa.array([True, None, False]), [True, None, False]),
        (pa.array(["007", None, "NA"], pa.large_string()), ["007", None, "NA"]),
        (pa.array(["b", None, "a"]).dictionary_encode(), ["b", None, "a"]),
        (pa.array([Decimal("0.10"), None, Decimal("2.35")]), [0.1, None, 2.35]),
        (pa.array([datetime.date(2024, 1, 31), None, None]), ["2024-01-31", None, None]),
        (pa.array([datetime.datetime(2024, 1, 31, 8), None, None]), ["2024-01-31 08:00:00", None, None]),
        (pa.nulls(3), [None] * 3),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_feature_types_are_converted(read_table, array, expected):
    assert read_table({"y_true": [1, 2, 3], "y_pred": [1, 2, 3], "x": array})["x"] == expected


def test_decimal_targets_round_to_the_nearest_float(read_table):
    prices = [Decimal("0.10"), Decimal("182000.35")]
    assert read_table({"y_true": prices, "y_pred": [1, 2]})["y_true"] == [0.1, 182000.35]


@pytest.mark.parametrize(
    "list_type", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float64(), 2)], ids=str
)
def test_score_lists_become_a_matrix(read_table, list_type):
    scores = [[index / 8, 1 - index / 8] for index in range(6)]
    assert read_table({"y_true": list("ababab"), "y_score": pa.array(scores, list_type)})["y_score"] == scores


@pytest.mark.parametrize(
    ("invalid_scores", "code"),
    [(None, "ragged_rows"), ([0.5, None], "missing_values"), ([0.2, 0.3, 0.5], "ragged_rows")],
)
@pytest.mark.parametrize("chunk_rows", [4], indirect=True)
def test_invalid_score_list_is_located(read_table, invalid_scores, code, assert_error):
    scores = [[0.5, 0.5]] * 5 + [invalid_scores] + [[0.5, 0.5]] * 2
    with assert_error(code, "p.parquet, row 6", column="y_score"):
        read_table({"y_true": [0, 1] * 4, "y_score": scores})


@pytest.mark.parametrize("values", [[1, 2, 3, 4, None], [1.5, 2, 3, 4, None], [*"abcd", None], [True] * 4 + [None]])
def test_null_in_a_role_is_located(read_table, values, assert_error):
    with assert_error("missing_values", "p.parquet, row 5", column="y_pred"):
        read_table({"y_true": values[:1] * 5, "y_pred": values})


def test_nested_and_index_columns_are_not_features(read_table, assert_error):
    columns = {"y_true": [1], "y_pred": [2], "features": [{"size": 3}], "tags": [["a", "b"]], "__index_level_0__": [9]}
    assert read_table(columns) == {"y_true": [1], "y_pred": [2]}
    with assert_error("nested_column", column="tags"):
        read_table(columns, required_columns=["tags"])


def test_dates_beyond_the_datetime_range(read_table):
    ends = read_table({"y_true": [1, 2], "y_pred": [1, 2], "end": pa.array([0, 3_000_000], pa.date32())})["end"]
    assert ends == ["1970-01-01", "10183-09-21"]


def test_hive_partitions_become_columns(tmp_path, read_columns):
    for index, directory in enumerate(
        ["year=2023/city=New%20York", "year=2024/city=007", "year=2024/city=__HIVE_DEFAULT_PARTITION__"]
    ):
        (tmp_path / "out" / directory).mkdir(parents=True)
        parquet.write_table(
            pa.table({"y_true": [index], "y_pred": [0]}), tmp_path / "out" / directory / "part-0.snappy.parquet"
        )
        (tmp_path / "out" / directory / ".part-0.snappy.parquet.crc").write_text("crc")
    (tmp_path / "out" / "_SUCCESS").touch()
    expected = {"y_true": [0, 1, 2], "y_pred": [0] * 3, "year": [2023, 2024, 2024], "city": ["New York", "007", None]}
    assert read_columns("out") == read_columns("out/**/*.parquet") == read_columns("out/*") == expected


def test_checksum_mismatch_is_rejected(tmp_path, read_columns, assert_error):
    path = tmp_path / "p.parquet"
    table = pa.table({"y_true": [1.5], "y_pred": [2.5]})
    parquet.write_table(table, path, compression="none", write_page_checksum=True, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"\0\0\x04\x40", b"\0\0\x05\x40"))
    with assert_error("corrupt_file", file="p.parquet"):
        read_columns("p.parquet")


def test_int96_timestamps_outside_the_nanosecond_range(tmp_path, read_columns):
    times = pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1, 8)])
    table = pa.table({"y_true": [1, 2], "y_pred": [1, 2], "x": times})
    parquet.write_table(table, tmp_path / "p.parquet", use_deprecated_int96_timestamps=True)
    assert read_columns("p.parquet")["x"] == ["9999-12-31", "1500-01-01 08:00:00"]


def test_nanosecond_types_without_pandas(tmp_path):
    types = {"naive": pa.timestamp("ns"), "zoned": pa.timestamp("ns", "+01:00")}
    types |= {"duration": pa.duration("ns"), "time": pa.time64("ns")}
    columns = {name: pa.array([1_000_000_001, 5_000_000_001], arrow_type) for name, arrow_type in types.items()}
    parquet.write_table(pa.table({"y_true": [0, 0], "y_pred": [1, 5], **columns}), tmp_path / "p.parquet")
    script = """
import pathlib, sys
sys.modules["pandas"] = None
from pytest_modelquality import evaluate
conditions = ["naive < 1970-01-01 00:00:02", "zoned < 1970-01-01 01:00:02", "duration < 2s", "time = 00:00:01"]
report = evaluate(pathlib.Path(sys.argv[1]), [f"mae <= 9 where {condition}" for condition in conditions])
print(*(check.value for check in report.result.checks))
"""
    process = subprocess.run([sys.executable, "-c", script, tmp_path / "p.parquet"], capture_output=True, text=True)
    assert process.stdout.split() == ["1.0"] * 4, process.stderr
