import numpy as np
import pytest

from pytest_modelquality.aggregation.comparisons import evaluate_condition
from pytest_modelquality.config.checks import Condition, Scope
from pytest_modelquality.config.scopes import parse_scope
from pytest_modelquality.config.tokenizer import TokenSpan
from pytest_modelquality.data.columns import read_column
from pytest_modelquality.diagnostics.slice_finder import find_segment

ROW_COUNT = 3000
RNG = np.random.default_rng(0)
AGE, ROOMS, SHOP = RNG.integers(18, 90, ROW_COUNT), RNG.integers(1, 7, ROW_COUNT), RNG.integers(1000, 1200, ROW_COUNT)
SIZE, TOWN = RNG.uniform(0, 10, ROW_COUNT), RNG.choice(["Ayr", "Bath", "Hay and Wye", "Looe", "York"], ROW_COUNT)
DAY = np.datetime64("2026-01-01") + RNG.integers(0, 200, ROW_COUNT).astype("timedelta64[D]")
INCOME, IS_NEW = np.where(RNG.random(ROW_COUNT) < 0.1, np.nan, RNG.random(ROW_COUNT)), RNG.random(ROW_COUNT) < 0.3
HORIZON = RNG.integers(1, 15, ROW_COUNT).astype("timedelta64[D]")
RAW_COLUMNS = {
    "age": AGE,
    "rooms": ROOMS,
    "shop": SHOP,
    "size": SIZE,
    "town": TOWN,
    "day": DAY,
    "horizon": HORIZON,
    "income": INCOME,
    "new": IS_NEW,
}
COLUMNS = {name: read_column(values, name) for name, values in RAW_COLUMNS.items()}
UNIFORM_WEIGHTS = np.full(ROW_COUNT, 1 / ROW_COUNT)


def parse_conditions(text):
    return parse_scope(TokenSpan.from_text(f"where {text}")).where


def find_noisy_segment(signal, noise_std=0.1, columns=COLUMNS, weights=UNIFORM_WEIGHTS):
    return find_segment(columns, signal + np.random.default_rng(1).normal(0, noise_std, ROW_COUNT), weights)


@pytest.mark.parametrize(
    ("row_mask", "expected_filter"),
    [
        (TOWN == "Bath", "town = Bath"),
        (TOWN == "Hay and Wye", 'town = "Hay and Wye"'),
        (ROOMS == 3, "rooms = 3"),
        (ROOMS >= 5, "rooms >= 5"),
        (AGE < 31, "age < 31"),
        ((SIZE >= 2) & (SIZE < 3.5), "size >= 2 and size < 3.5"),
        (SHOP == 1077, "shop = 1077"),
        (np.isnan(INCOME), "income is missing"),
        (INCOME >= 0.8, "income >= 0.8"),
        (IS_NEW, "new = True"),
        (np.datetime64("2026-06-01") <= DAY, "day >= 2026-06-01"),
        (np.timedelta64(9, "D") <= HORIZON, "horizon >= 9 days"),
        ((TOWN == "York") & (AGE >= 60), "town = York and age >= 60"),
        ((SIZE < 4) & (ROOMS < 3), "size < 4 and rooms < 3"),
        (IS_NEW & (TOWN != "Ayr"), "new = True and town != Ayr"),
    ],
)
def test_injected_segment_is_found_and_round_trips(row_mask, expected_filter):
    segment = find_noisy_segment(row_mask)
    conditions = parse_conditions(Scope(segment.conditions).filter_text)
    assert set(conditions) == set(parse_conditions(expected_filter))
    assert np.array_equal(segment.row_mask, row_mask)
    assert np.array_equal(
        np.all([evaluate_condition(COLUMNS[condition.column], condition) for condition in conditions], axis=0), row_mask
    )


def test_noise_adds_no_second_condition():
    assert find_noisy_segment(TOWN == "Bath", noise_std=1).conditions == (Condition("town", "=", "Bath"),)


def test_explained_variance_is_squared_correlation_with_segment():
    signal = (TOWN == "Bath") + RNG.normal(0, 0.5, ROW_COUNT)
    segment = find_segment(COLUMNS, signal, UNIFORM_WEIGHTS)
    assert segment.explained_variance == pytest.approx(np.corrcoef(signal, TOWN == "Bath")[0, 1] ** 2)


def test_search_uses_row_weights():
    weights = np.where(TOWN == "Ayr", 1e-6, 1.0)
    assert find_noisy_segment(3 * (TOWN == "Ayr") + (TOWN == "York"), weights=weights / weights.sum()).conditions == (
        Condition("town", "=", "York"),
    )


def test_segment_has_at_least_five_rows():
    index = np.arange(ROW_COUNT)
    assert find_noisy_segment(index < 2, 0.001, {"index": read_column(index, "index")}).row_mask.sum() == 5


def test_constant_columns_give_no_segment():
    columns = {
        "constant": read_column(np.ones(ROW_COUNT), "constant"),
        "missing": read_column(np.full(ROW_COUNT, np.nan), "missing"),
    }
    assert find_noisy_segment(IS_NEW, columns=columns) is None
