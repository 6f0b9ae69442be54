import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modelquality import formatting


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (-0.0, "0"),
        (31420.4, "31,420"),
        (123456789.0, "123,456,789"),
        (999.99, "1,000"),
        (0.123456, "0.1235"),
        (-2.5, "-2.5"),
        (0.00012344, "0.0001234"),
        (1.5e-7, "1.5e-07"),
        (6.5e15, "6.5e+15"),
        (math.inf, "inf"),
    ],
)
def test_number_has_four_significant_digits(value, text):
    assert formatting.format_number(value) == text


@pytest.mark.parametrize(("fraction", "text"), [(0.07, "7%"), (0.0233, "2.3%"), (1, "100%"), (0.9996, "99.96%")])
def test_percent_is_100_only_for_exactly_one(fraction, text):
    assert formatting.format_percent(fraction) == text


def test_value_below_one_is_not_rounded_to_one():
    assert formatting.format_value(0.999996, as_percent=False) == "0.999996"
    assert formatting.format_value(0.08123, as_percent=True) == "8.123%"


def test_rounding_does_not_hide_a_violation():
    assert (
        formatting.format_value(10000.004, False, formatting.count_distinguishing_digits(10000.004, 10000, False))
        == "10,000.004"
    )
    assert formatting.count_distinguishing_digits(3, 3, False) == 4


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(-1e300, 1e300))
def test_adjacent_floats_are_formatted_differently(value):
    above = math.nextafter(value, math.inf)
    digits = formatting.count_distinguishing_digits(value, above, False)
    assert formatting.format_value(value, False, digits) != formatting.format_value(above, False, digits)


def test_signed_numbers_and_literals():
    assert [formatting.format_signed(value) for value in (69300, -1.5, 0)] == ["+69,300", "-1.5", "0"]
    assert [formatting.format_literal(value) for value in (3.0, 0.1, 1e20, True, "010")] == [
        "3",
        "0.1",
        "1e+20",
        "True",
        "010",
    ]


def test_count_pluralizes_the_noun():
    assert formatting.format_count(1, "row") == "1 row"
    assert formatting.format_count(12000, "row") == "12,000 rows"
    assert formatting.format_count(0, "class") == "0 classes"


def test_list_is_joined_and_truncated():
    assert [formatting.format_list("abc"[:count]) for count in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert formatting.format_list("ab", conjunction="or") == "a or b"
    assert formatting.format_list("abcd", max_items=2) == "a, b and 2 more"
    assert formatting.format_list("ab", total_count=1502) == "a, b and 1,500 more"


def test_close_matches_are_suggested():
    assert formatting.suggest_names("regoin", ["area", "Region"], "columns") == "Did you mean Region?"
    assert formatting.suggest_names("zzz", ["area", "Region"], "columns") == "The columns are area and Region."
    assert formatting.suggest_names("zzz", [], "columns") == "There are no columns."
    assert formatting.find_close_matches("mea", ["medae", "mse", "mae"])[0] == "mae"


def test_unprintable_characters_are_escaped():
    assert formatting.escape_unprintable("Zürich\n\x1b[31m\u202e") == "Zürich\\n\\x1b[31m\\u202e"
