"""The fingerprint and the feature digests of baseline format 2."""

from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pytest_modelquality.data.fingerprint import compute_fingerprint
from pytest_modelquality.data.row_digest import RowDigest, compute_row_digest, is_same_fingerprint
from tests.data.helpers import read_resolved_batch

Y = np.array([1.5, 2.5, 0.0, 4.5])
ROW_COUNT = 100_000


def build_batch(y, **columns):
    return read_resolved_batch({"y_true": y, "y_pred": y} | columns)


def digest_rows(y, row_offset=0, **columns):
    return compute_row_digest(build_batch(y, **columns), row_offset, with_features=True)


def is_same(first, second, row_count):
    return is_same_fingerprint(first.fingerprint, second.fingerprint, row_count)


def rewrite_digits(values, digit_count):
    return np.array([float(f"{value:.{digit_count}g}") for value in values.tolist()])


def test_fingerprint_ignores_predictions_features_and_dtype():
    assert digest_rows(Y).fingerprint == digest_rows(Y, y_pred=Y + 1, area=Y, baseline_pred=Y).fingerprint
    assert digest_rows(["b", "c"]) == digest_rows(["b", "c"], y_pred=["a", "d"])
    assert digest_rows([1.5, 0, 3]) == digest_rows(np.array([1.5, -0.0, 3], np.float32))
    assert is_same(digest_rows([0.3, 100]), digest_rows([0.1 + 0.2, np.nextafter(100, 0)]), 2)


def test_fingerprint_changes_with_targets_weights_and_ids():
    variants = [
        *map(digest_rows, (Y, Y[::-1], -Y, 2 * Y, Y * (1 + 1e-9), Y * 1e300, Y * 1e-310)),
        *map(
            digest_rows, ([2, -2, 0, 0.5], [-2, 2, 0, 0.5], [0, -2, 2, 0.5], list("abab"), list("baba"), list("acac"))
        ),
        *(digest_rows(Y, sample_weight=weights) for weights in ([1, 1, 1, 2], [1, 1, 2, 1])),
        *(digest_rows(Y, row_id=ids) for ids in ([0, 1, 2, 3], [1, 0, 2, 3], list("abcd"))),
        *(digest_rows(y, row_id=[1, 1, 2, 2]) for y in ([4.5, 6.5, 1, 1], [5.5, 5.5, 1, 1])),
    ]
    matches = [[is_same(first, second, 4) for first in variants] for second in variants]
    assert np.array_equal(matches, np.eye(len(variants)))


@pytest.mark.parametrize("digit_count", [12, 15])
@pytest.mark.parametrize("kind", ["lognormal", "largest rounding error", "constant", "cents"])
def test_rewritten_targets_and_weights_are_same_rows(kind, digit_count):
    rng = np.random.default_rng(0)
    y = {
        "lognormal": rng.lognormal(0, 9, ROW_COUNT) * rng.choice([-1, 1], ROW_COUNT),
        "largest rounding error": np.full(ROW_COUNT, 1000.000000004999),
        "constant": np.full(ROW_COUNT, 1 / 3),
        "cents": rng.integers(10**8, size=ROW_COUNT) * 0.01,
    }[kind]
    rewritten = rewrite_digits(y, digit_count)
    assert is_same(digest_rows(y, sample_weight=abs(y)), digest_rows(rewritten, sample_weight=abs(rewritten)), len(y))


@pytest.mark.parametrize(("decimal_count", "relative_change"), [(15, 1e-7), (2, 1e-9)])
def test_one_changed_target_is_detected(decimal_count, relative_change):
    rng = np.random.default_rng(0)
    y = rng.lognormal(5, 1, ROW_COUNT).round(decimal_count)
    expected = digest_rows(y)
    for row_index in rng.integers(ROW_COUNT, size=30):
        changed = y.copy()
        changed[row_index] *= 1 + relative_change
        assert not is_same(expected, digest_rows(changed), ROW_COUNT)


@pytest.mark.parametrize("values", [[1.5, 2.5], ["a", "b"]])
def test_thue_morse_permutation_collides_only_in_format_1(values):
    sequence = np.bitwise_count(np.arange(4096)) % 2
    first, second = np.array(values)[sequence], np.array(values)[1 - sequence]
    assert compute_fingerprint(build_batch(first)) == compute_fingerprint(build_batch(second))
    assert not is_same(digest_rows(first), digest_rows(second), 4096)


@pytest.mark.parametrize("kind", ["numbers", "labels", "ids and weights"])
def test_digest_is_independent_of_batch_boundaries(kind):
    rng, row_count = np.random.default_rng(0), 70_000
    labels = np.repeat(["a", "bb", "7", "d"], row_count // 4)
    data = {"y": labels if kind == "labels" else rng.normal(size=row_count), "shop": labels, "x": rng.random(row_count)}
    if kind == "ids and weights":
        data |= {"row_id": np.char.add("r", np.arange(row_count).astype(str)), "sample_weight": rng.random(row_count)}
    parts = [
        digest_rows(row_offset=indices[0], **{name: values[indices] for name, values in data.items()})
        for indices in np.split(np.arange(row_count), [1, 5, 33_000])
    ]
    assert reduce(RowDigest.merge, reversed(parts)) == digest_rows(**data)


def test_digest_with_ids_ignores_row_order_and_id_type():
    ids, shops = np.array([7, -8, 9, 2**40]), np.array(list("abca"))
    expected = digest_rows(Y, row_id=ids, shop=shops)
    assert digest_rows(Y[::-1], row_id=ids[::-1].astype(str), shop=shops[::-1]) == expected


@pytest.mark.parametrize(
    "columns",
    [
        ([1, 0, None, 1], [True, False, None, True], np.array([1, -0.0, np.nan, 1]), ["1", "0", "", "true"]),
        ([2**40, 2**40 + 1, 0, 1], np.array([2.0**40, 2.0**40 + 1, 0, 1])),
        (Y / 7, (Y / 7).astype(np.float32), rewrite_digits(Y / 7, 15), pl.Series(Y / 7), pa.array(Y / 7)),
        (["é", "b", None, "b"], pd.Categorical(["e\u0301", "b", None, "b"]), pl.Series(["é", "b", None, "b"])),
        (
            ["2026-01-31", "2026-02-01", None, "2026-01-31"],
            np.array(["2026-01-31", "2026-02-01", "NaT", "2026-01-31"], "M8[ns]"),
        ),
    ],
)
def test_feature_digest_is_independent_of_container(columns):
    assert len({digest_rows(Y, x=column).feature_digests["x"] for column in columns}) == 1


def test_feature_digest_changes_with_one_value_or_order():
    columns = [Y, Y[::-1], Y * [1, 1, 1, 1.000001], [2**40, 0, 0, 0], [2**40 + 1, 0, 0, 0], list("abcd"), list("abdc")]
    digests = [digest_rows(Y, x=column, constant=[1] * 4).feature_digests for column in columns]
    assert len({digest["x"] for digest in digests}) == len(columns)
    assert len({digest["constant"] for digest in digests}) == 1


def test_nested_column_has_no_digest():
    assert list(digest_rows(Y, x=Y, tags=[[1], [2, 3], [], [4]]).feature_digests) == ["x"]
