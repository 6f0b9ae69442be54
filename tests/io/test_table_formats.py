import pandas as pd
import pytest

from pytest_modelquality import evaluate

MARKERS = {
    "Delta": ["_delta_log/00000000000000000000.json"],
    "Hudi": [".hoodie/hoodie.properties"],
    "Iceberg": ["metadata/00001-9f2c.metadata.json"],
    "Spark streaming": ["_spark_metadata/0"],
    "Paimon": ["snapshot/snapshot-1", "manifest/manifest-0", "schema/schema-0"],
}
PART = "data/day=1/part-0.parquet"


def write_table(directory, markers):
    for name in (PART, *markers):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    pd.DataFrame({"y_true": [1.0, 2], "y_pred": [2.0, 5]}).to_parquet(directory / PART)


@pytest.mark.parametrize("pattern", ["t", "t/**/*.parquet", "t/data/day=1", f"t/{PART}", "link", "*/data/*/*"])
@pytest.mark.parametrize("table_format", MARKERS)
def test_versioned_table_is_rejected(tmp_path, monkeypatch, table_format, pattern, assert_error):
    write_table(tmp_path / "t", MARKERS[table_format])
    (tmp_path / "link").symlink_to(tmp_path / "t/data")
    monkeypatch.chdir(tmp_path)
    with assert_error("versioned_table", directory="t", table_format=table_format):
        evaluate(pattern)


def test_glob_into_unfinished_output_is_rejected(tmp_path, assert_error):
    write_table(tmp_path, ["data/_temporary/0/part-1.parquet"])
    with assert_error("unfinished_output"):
        evaluate(tmp_path / "data/day=*/*.parquet")


def test_unrelated_directories_are_not_markers(tmp_path):
    write_table(tmp_path, ["metadata/model.metadata.json", "_temporary/notes", "other/_delta_log/0.json"])
    assert evaluate(tmp_path / "data").metrics["mae"] == 2
