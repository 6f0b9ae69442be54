"""Text that only looks like a fraction keeps its spelling in `per` and `where`."""

import pytest

from pytest_modelquality import ModelQualityError, evaluate

TABLE = {"y_true": [0, 0, 0, 0], "y_pred": [1, 1, 1, 9], "version": ["1.1", "1.1", "1.1", "1.10"]}


def test_per_distinguishes_versions():
    (check,) = evaluate(TABLE, "mae <= 5 per version").to_dict()["checks"]
    assert [(entry["segment"], entry["value"]) for entry in check["failed_segments"]] == [("version = 1.10", 9)]


@pytest.mark.parametrize(("version", "expected"), [("1.1", 1), ("1.10", 9)])
def test_where_selects_one_version(version, expected):
    assert evaluate(TABLE, f"mae <= 5 where version = {version}").to_dict()["checks"][0]["value"] == expected


def test_where_rejects_different_spelling():
    with pytest.raises(ModelQualityError, check=lambda error: error.code == "number_spelling_mismatch"):
        evaluate(TABLE, "mae <= 5 where version != 1.100")
