import pandas as pd
import pytest

from pytest_modelquality import evaluate
from pytest_modelquality.aggregation import loading
from pytest_modelquality.io import batching

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "xlsx": lambda frame, path: frame.to_excel(path, engine="xlsxwriter"),
}


@pytest.fixture(autouse=True)
def _stream_single_rows(monkeypatch):
    monkeypatch.setattr(loading, "LARGE_ROW_COUNT", 0)
    monkeypatch.setattr(batching, "MIN_BATCH_ROWS", 1)


def write_parts(directory, name, values, suffix="csv"):
    """Write one file per value, with absolute errors 1, 2, 4 and so on."""
    for index, value in enumerate(values):
        frame = pd.DataFrame({name: [value], "y_true": [0.5], "y_pred": [0.5 + 2**index]})
        WRITERS[suffix](frame, directory / f"part-{index}.{suffix}")


def compute_mae(path, condition, **settings):
    return evaluate(path, f"mae <= 100 where {condition}", **settings).to_dict()["checks"][0]["value"]


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(("last_day", "expected"), [("31/01/2026", 1), ("01/31/2026 10:00", 2)])
def test_last_file_determines_the_order(tmp_path, suffix, last_day, expected):
    write_parts(tmp_path, "day", ["01/02/2026", "02/01/2026", last_day], suffix)
    assert compute_mae(tmp_path, "day = 2026-02-01") == expected


def test_last_block_determines_the_order(tmp_path, chunk_rows):
    (tmp_path / "p.csv").write_text("y_true,y_pred,day\n0,1,01/02/2026\n" + "0,2,02/01/2026\n" * 9 + "0,4,31/01/2026\n")
    assert compute_mae(tmp_path, "day = 2026-02-01") == 1


def test_partition_directories_determine_the_order(tmp_path):
    for error, day in enumerate(["01-02-2026", "02-01-2026", "31-01-2026"], 1):
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}/p.csv").write_text(f"y_true,y_pred\n0,{error}\n")
    assert compute_mae(tmp_path, "day = 2026-02-01") == 1


def test_undetermined_order_needs_date_format(tmp_path, assert_error):
    write_parts(tmp_path, "day", ["01/02/2026", "02/01/2026"])
    with assert_error("ambiguous_date_order"):
        compute_mae(tmp_path, "day = 2026-02-01")
    assert compute_mae(tmp_path, "day = 2026-02-01", date_format="%m/%d/%Y") == 2


def test_conflicting_files_are_rejected(tmp_path, assert_error):
    write_parts(tmp_path, "day", ["31/01/2026", "01/31/2026"])
    with assert_error("date_order_conflict"):
        compute_mae(tmp_path, "day = 2026-01-31")


@pytest.mark.parametrize(
    ("name", "values", "condition", "expected"),
    [
        ("month", ["01", "02", "10"], "month != 1", 3),
        ("month", ["10", "11", "01"], "month != 1", 1.5),
        ("age", ["30.0", "30", "41.0", "?"], "age = 30", 1.5),
        ("city", ["Ko\u0308ln", "Köln", "Bonn"], "city = Köln", 1.5),
    ],
)
def test_text_cells_are_compared_by_value(tmp_path, name, values, condition, expected):
    write_parts(tmp_path, name, values)
    assert compute_mae(tmp_path, condition) == expected
