"""The keyword `baseline` of `evaluate`."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import ModelQualityError, evaluate

COLUMNS = {"row_id": ["store", "date"]}
OLD = pd.DataFrame(
    {
        "store": np.repeat(np.arange(10), 10),
        "date": np.tile(pd.date_range("2026-01-01", periods=10), 10),
        "y_true": np.arange(100.0),
        "y_pred": np.arange(100.0) + np.linspace(1, 3, 100),
    }
)


@pytest.mark.parametrize("form", ["frame", "batches", "path", "path text"])
@pytest.mark.parametrize(("offset", "expected_status"), [(0, "passed"), (1, "failed")])
def test_baseline_rows_pair_by_id_in_any_form(tmp_path, monkeypatch, form, offset, expected_status):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("old.csv", index=False)
    forms = {"frame": OLD, "batches": iter([OLD[:30], OLD[30:]]), "path": tmp_path / "old.csv", "path text": "old.csv"}
    new = OLD.assign(y_pred=OLD["y_pred"] + offset).sample(frac=1, random_state=0)
    (check,) = evaluate(
        new, "mae does not regress where store < 5", baseline=forms[form], columns=COLUMNS
    ).result.checks
    assert (check.status, check.baseline) == (expected_status, pytest.approx(np.linspace(1, 3, 100)[:50].mean()))


def test_baseline_file_keyword_points_to_baseline():
    with pytest.raises(ModelQualityError, match="baseline=", check=lambda error: error.code == "unknown_key"):
        evaluate(OLD, "mae does not regress", baseline_file="old.csv")
