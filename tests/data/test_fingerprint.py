"""The fingerprint, which distinguishes changed evaluation rows from a changed model."""

import tracemalloc
from functools import reduce

import numpy as np
import pandas as pd
import pytest

from pytest_modelquality.data.fingerprint import Fingerprint, compute_fingerprint
from pytest_modelquality.data.hashing import hash_strings, hash_texts
from tests.data.helpers import read_resolved_batch

Y = np.array([1.5, 2.5, 0.0, 4.5])


def hash_rows(y, **roles):
    return compute_fingerprint(read_resolved_batch({"y_true": y, "y_pred": y} | roles))


def test_fingerprint_ignores_predictions_and_features():
    assert hash_rows(Y) == hash_rows(Y, y_pred=Y + 1, area=Y, baseline_pred=Y)
    assert hash_rows(["b", "c"]) == hash_rows(["b", "c"], y_pred=["a", "d"])


def test_fingerprint_changes_with_targets_weights_and_ids():
    variants = [
        hash_rows(Y),
        hash_rows(Y[:3]),
        hash_rows(Y[::-1]),
        hash_rows(-Y),
        hash_rows(Y * (1 + 1e-8)),
        hash_rows(np.append(Y, 0)),
        hash_rows(Y, sample_weight=[1, 1, 1, 2]),
        hash_rows(Y, sample_weight=[1, 1, 2, 1]),
        hash_rows(Y, row_id=[1, 2, 3, 4]),
        hash_rows(Y, row_id=[2, 1, 3, 4]),
        hash_rows(Y, row_id=["a", "b", "c", "d"]),
        hash_rows(Y, row_id=["01", "2", "3", "4"]),
        hash_rows(list("abab")),
        hash_rows(list("baba")),
        hash_rows(list("acac")),
    ]
    assert len(set(map(str, variants))) == len(variants)


def test_fingerprint_ignores_dtype_and_rounding_error():
    assert hash_rows([1, 0, 3]) == hash_rows(np.array([1, -0.0, 3], np.float32))
    assert hash_rows([0.3, 100]) == hash_rows([0.1 + 0.2, np.nextafter(100, 0)])


def test_fingerprint_with_ids_ignores_row_order_and_id_type():
    ids = np.array([7, -8, 9, 2**40])
    expected = hash_rows(Y, row_id=ids)
    assert hash_rows(Y[::-1], row_id=ids[::-1]) == expected
    assert hash_rows(Y, row_id=ids.astype(float)) == expected
    assert hash_rows(Y, row_id=ids.astype(str)) == expected


@pytest.mark.parametrize("kind", ["numbers", "labels", "ids and weights"])
def test_fingerprint_is_independent_of_batch_boundaries(kind):
    rng, row_count = np.random.default_rng(0), 70_000
    data = {"y": np.repeat(["a", "bb", "ccc", "d"], row_count // 4) if kind == "labels" else rng.normal(size=row_count)}
    if kind == "ids and weights":
        data |= {"row_id": np.char.add("r", np.arange(row_count).astype(str)), "sample_weight": rng.random(row_count)}
    batches = np.split(np.arange(row_count), [1, 5, 33_000])
    parts = [hash_rows(**{role: values[indices] for role, values in data.items()}) for indices in batches]
    assert reduce(Fingerprint.append, parts) == hash_rows(**data)


@pytest.mark.parametrize("first_id", ["first", 7, b"first"])
def test_one_long_id_does_not_multiply_memory(first_id):
    ids = [first_id, "x" * 20_000, *(f"id{index}" for index in range(5000))]
    tracemalloc.start()
    try:
        hash_rows(np.zeros(len(ids)), row_id=ids)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10_000_000  # Padding every id takes 400 MB.


def test_unpadded_hashes_equal_padded_hashes():
    texts = ["", "a", "a\0", "\0a", "é😀", "\ud800", "x" * 1_100_000, "", "last"]
    assert hash_texts(texts).tolist() == hash_strings(np.array(texts)).tolist()


@pytest.mark.parametrize(
    ("ids", "texts"),
    [
        (np.array(["2026-01-31", "2026-01-31T10:00:00.5"], "M8[ns]"), ["2026-01-31", "2026-01-31 10:00:00.500000"]),
        (
            pd.to_datetime(["2026-01-31 00:00:00.0", "2026-07-31 10:00:00.000000001"]).tz_localize("Europe/Paris"),
            ["2026-01-31", "2026-07-31 10:00:00.000000001+02:00"],
        ),
        (np.array([24, 49], "m8[h]"), ["1 day, 0:00:00", "2 days, 1:00:00"]),
    ],
)
def test_time_ids_hash_as_the_text_that_stored_baselines_used(ids, texts):
    assert hash_rows(Y[:2], row_id=ids) == hash_rows(Y[:2], row_id=texts)
