"""The note on a feature that should be `cluster_id`."""

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality import Predictions, evaluate
from pytest_modelquality.data.options import InputOptions
from pytest_modelquality.data.validation import read_batch
from pytest_modelquality.diagnostics.undeclared_clusters import find_undeclared_clusters


def build_table(cluster_count=100, cluster_size=8, correlation=0.5, seed=0):
    rng = np.random.default_rng(seed)
    customers = rng.permutation(np.repeat(np.arange(cluster_count), cluster_size))
    shared, own = rng.normal(size=cluster_count)[customers], rng.normal(size=len(customers))
    errors = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    return {"y_true": errors, "y_pred": 0 * errors, "age": rng.integers(18, 80, len(errors)), "customer": customers}


def find_candidate(table):
    batch = read_batch(table, InputOptions())
    return find_undeclared_clusters(batch, len(batch))


def list_cluster_notes(source, check="mae <= 5", **settings):
    return [note for note in evaluate(source, check, **settings).result.notes if "cluster_id" in note]


@pytest.mark.parametrize("dtype", [int, float, str])
@pytest.mark.parametrize(("cluster_count", "cluster_size"), [(40, 50), (1000, 2), (20_000, 10)])
def test_correlation_within_an_id_is_estimated(dtype, cluster_count, cluster_size):
    table = build_table(cluster_count, cluster_size)
    candidate = find_candidate(table | {"customer": table["customer"].astype(dtype)})
    assert candidate == (pytest.approx(0.5, abs=0.12), "customer")


@pytest.mark.parametrize("cluster_size", [2, 8, 50])
def test_independent_rows_have_no_candidate(cluster_size):
    assert not any(find_candidate(build_table(40, cluster_size, 0, seed)) for seed in range(50))


def test_ordinary_features_are_no_candidates():
    assert find_candidate(build_table(cluster_count=12, cluster_size=200)) is None
    table = build_table(1000, correlation=0)
    assert find_candidate(table | {"y_true": table["y_true"] + (table["age"] - 50) / 10}) is None
    assert find_candidate(table | {"y_true": table["y_true"] * table["age"] ** 3}) is None


def test_id_name_overrides_a_trend_along_the_column():
    table = build_table()
    table["y_true"] = table["y_true"] + table["customer"] / 10
    table["customer_id"] = table.pop("customer")
    assert find_candidate(table).column == "customer_id"


def test_missing_values_and_rows_without_weight_form_no_cluster():
    table = build_table(1000, correlation=0)
    is_missing = table["customer"] < 300
    customers = np.where(is_missing, None, table["customer"].astype(str))
    assert find_candidate(table | {"y_true": table["y_true"] + 5 * is_missing, "customer": customers}) is None
    table = build_table()
    assert find_candidate(table | {"sample_weight": table["customer"] < 10}) is None


@pytest.mark.parametrize("role", ["y_pred", "y_score"])
def test_classifier_gets_the_note(role):
    table = build_table(300, correlation=0.8)
    output = np.zeros(2400, int) if role == "y_pred" else np.full(2400, 0.4)
    predictions = Predictions(table["y_true"] > 0, **{role: output}, features={"customer": table["customer"]})
    assert len(list_cluster_notes(predictions, "accuracy >= 0.1")) == 1


def test_note_gives_the_setting_that_removes_it():
    table = build_table() | {"tags": [[1, 2]] * 800}
    (note,) = list_cluster_notes(table)
    assert "`columns: {cluster_id: customer}`" in note
    assert list_cluster_notes(table, columns={"cluster_id": "customer"}) == []


def test_failing_stream_or_file_gets_the_note_once(tmp_path):
    frame = pd.DataFrame(build_table())
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    for source in (iter([frame[:400], frame[400:]]), path, frame):
        assert len(list_cluster_notes(source, "mae <= 0.1")) == 1
    assert len(list_cluster_notes(path, "mae <= 0.1 where customer >= 0")) == 1
