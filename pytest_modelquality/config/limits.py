"""Parse the limit of a check: a number, or a reference with an offset or a factor."""

import re
from collections.abc import Collection

from ..formatting import find_close_matches, format_list
from .checks import BUILT_IN_REFERENCES, CheckSyntaxError, Limit
from .numbers import parse_amount

_MIN_PERCENT_LIKE_FACTOR = 20
_REFERENCE_LIMIT = re.compile(r"(?P<name>\w+)\s*(?:(?P<symbol>[+−–*×-])\s*(?P<amount>[^\s+−*-].*))?")
_LEADING_FACTOR = re.compile(r"(?P<factor>[\d.,]+%?) ?[*×] ?(?P<name>\w+)")
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")


def parse_limit(text: str, reference_names: Collection[str]) -> Limit:
    """Parse `text`, in which the names under the setting `references` may stand like `baseline`."""
    if not text:
        raise CheckSyntaxError("The limit is missing.", "missing_limit")
    names = {name.casefold(): name for name in (*BUILT_IN_REFERENCES, *reference_names)}
    match = _REFERENCE_LIMIT.fullmatch(text)
    if match and (reference := names.get(match["name"].casefold())):
        try:
            return _build_reference_limit(reference, match["symbol"], match["amount"])
        except CheckSyntaxError as error:
            error.correction = error.correction and text[: match.start("amount")] + error.correction
            raise
    for word in _WORD.findall(text):
        candidates = (
            [word.casefold()] if word.casefold() in names else find_close_matches(word, names) * (len(word) > 3)
        )
        for reference in map(names.__getitem__, candidates):
            correction = _LEADING_FACTOR.sub(r"\g<name> * \g<factor>", text.replace(word, reference))
            raise CheckSyntaxError(
                f"A limit is a number, or {reference} plus or minus a number or a percentage, or times a factor.",
                "invalid_limit",
                correction if correction != text and _REFERENCE_LIMIT.fullmatch(correction) else None,
            )
    if match and _WORD.fullmatch(name := match["name"]) and name.casefold() not in ("nan", "inf", "infinity"):
        raise CheckSyntaxError(
            f"A limit is a number, or refers to {format_list(names.values(), conjunction='or')}. "
            f"To compare with another model's predictions, add `references: {{{name[:60]}: COLUMN}}`.",
            "unknown_reference",
        )
    return Limit(None, *parse_amount(text))


def _build_reference_limit(reference: str, symbol: str | None, amount_text: str | None) -> Limit:
    amount, is_percent = parse_amount(amount_text or "0")
    if symbol not in ("*", "×"):
        return Limit(reference, amount if symbol == "+" else -amount, is_percent)
    if amount <= 0:
        raise CheckSyntaxError(f"The factor of {reference} must be positive, got {amount_text}.", "invalid_factor")
    if amount >= _MIN_PERCENT_LIKE_FACTOR and not is_percent:
        summary = f"A factor of {amount:g} would mean {amount:.0%} of {reference}."
        raise CheckSyntaxError(summary, "missing_percent_sign", f"{amount:.12g}%")
    return Limit(reference, factor=amount)
