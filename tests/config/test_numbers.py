import pytest

from pytest_modelquality.config.checks import CheckSyntaxError
from pytest_modelquality.config.numbers import parse_amount, parse_number_literal


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (10000, ["10000", "1e4", "1E+4", "10_000", "10 000", "10\u202f000", "10'000", "+10000", "10000.", "10,000.0"]),
        (1e6, ["1,000,000", "1.000.000", "10,00,000", "1.000.000,00"]),
        (0.7, [".7", "0.7", "0,7", "0,700", "7e-1"]),
        (-1.5, ["-1.5", "−1.5", "- 1,5"]),
        (1.25, ["1.250", "1,25"]),
    ],
)
def test_all_spellings_give_the_same_number(value, spellings):
    assert {text: parse_number_literal(text) for text in spellings} == dict.fromkeys(spellings, value)


@pytest.mark.parametrize(("text", "readings"), [("10,000", ("10000", "10")), ("-1,250", ("-1250", "-1.25"))])
def test_ambiguous_comma_reports_both_readings(text, readings):
    with pytest.raises(CheckSyntaxError) as caught:
        parse_number_literal(text)
    assert (caught.value.code, caught.value.parameters) == ("ambiguous_number", {"readings": readings})


@pytest.mark.parametrize("text", ["", "nan", "inf", "-inf", "1e999", "1,2,3", "1.2.3", "0x10", "1 2", "_1", "--1"])
def test_invalid_number_is_rejected(text):
    with pytest.raises(CheckSyntaxError) as caught:
        parse_number_literal(text)
    assert caught.value.code == "invalid_number"


@pytest.mark.parametrize(
    ("text", "correction"), [("$10k", "10000"), ("$10,000", "10000"), ("2,5 €", "2.5"), ("1M", "1000000")]
)
def test_unit_is_rejected_with_the_bare_number_as_correction(text, correction):
    with pytest.raises(CheckSyntaxError) as caught:
        parse_number_literal(text)
    assert caught.value.correction == correction


@pytest.mark.parametrize(("text", "value"), [("7%", 0.07), ("0,5 %", 0.005), ("57%", 0.57), ("0%", 0)])
def test_percentage_equals_its_decimal_fraction(text, value):
    assert parse_amount(text) == (value, True)
