"""Parse numbers with any common decimal and thousands separators."""

import math
import re

from .checks import Amount, CheckSyntaxError

_PYTHON_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[,.' ])(\d{2,3}(?P=mark))*\d{3}((?!(?P=mark))[.,]\d+)?")
_NUMBER_WITH_UNIT = re.compile(
    r"[$€£¥]? ?(?P<digits>[\d.,_]*\d) ?(?P<suffix>[km]?)( ?[$€£¥]| (?:usd|eur|gbp|chf|jpy|dollars?|euros?)|[,;])?"
)
_SUFFIX_FACTORS = frozendict({"": 1, "k": 1e3, "m": 1e6})


def parse_number_literal(text: str) -> float:
    """Parse a finite number. Raise for `1,000`, which is 1 or 1000 depending on the locale."""
    normalized = " ".join(text.lower().replace("−", "-").replace("’", "'").split())
    normalized = re.sub(r"^([+-]) ", r"\1", normalized)
    if _AMBIGUOUS_COMMA.fullmatch(normalized):
        as_integer, as_decimal = normalized.replace(",", ""), normalized.replace(",", ".").rstrip("0").rstrip(".")
        raise CheckSyntaxError(
            f"{text} is {as_integer} or {as_decimal}, depending on the locale. Write one of those.",
            "ambiguous_number",
            as_integer,
            readings=(as_integer, as_decimal),
        )
    if (value := _parse_float(normalized)) is None:
        raise CheckSyntaxError(f"{text[:60]!r} is not a finite number.", "invalid_number", _strip_unit(normalized))
    return value


def _parse_float(text: str) -> float | None:
    if not _PYTHON_NUMBER.fullmatch(text):
        if match := _GROUPED_NUMBER.fullmatch(text):
            text = text.replace(match["mark"], "")
        text = text.replace(",", ".")
    return float(text) if _PYTHON_NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def _strip_unit(text: str) -> str | None:
    """Return "10000" for "$10k", or None if `text` is not a number with a currency or a suffix."""
    if (match := _NUMBER_WITH_UNIT.fullmatch(text)) and (value := _parse_float(match["digits"])) is not None:
        return f"{value * _SUFFIX_FACTORS[match['suffix']]:.12g}"
    return None


def parse_amount(text: str) -> Amount:
    """Parse a number or a percentage."""
    if not text.endswith("%"):
        return Amount(parse_number_literal(text), is_percent=False)
    try:
        # Shifting the exponent gives the float nearest to 0.07, which dividing 7 by 100 does not.
        mantissa, _, exponent = f"{parse_number_literal(text[:-1]):.14e}".partition("e")
    except CheckSyntaxError as error:
        error.correction = error.correction and f"{error.correction}%"
        raise
    return Amount(float(f"{mantissa}e{int(exponent) - 2}"), is_percent=True)
