"""Format numbers, lists and users' text for messages and reports."""

import math
from collections.abc import Iterable, Sequence
lazy import difflib

_MAX_FLOAT_DIGITS = 17
_MAX_SUGGESTIONS = 3


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits, or more if its integer part has more."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"  # Adding zero removes the sign of -0.0.
    exponent = math.floor(math.log10(abs(value)))
    if not -5 < exponent < 13:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - exponent)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def format_percent(fraction: float, *, digits: int = 2) -> str:
    """Format `fraction` as a percentage, with enough digits that only exactly 1 reads 100%."""
    while digits < 15 and fraction != 1 and format_number(fraction * 100, digits) == "100":
        digits += 1
    return format_number(fraction * 100, digits) + "%"


def format_value(value: float, as_percent: bool, digits: int = 4) -> str:
    """Format a metric's value, with enough digits that one just under 1 does not read as a perfect score."""
    if as_percent:
        return format_percent(value, digits=digits)
    while digits < 8 and value < 1 and format_number(value, digits) == "1":
        digits += 1
    return format_number(value, digits)


def format_optional_value(value: float | None, as_percent: bool, digits: int = 4) -> str:
    """Format a metric's value for a table. None and NaN are undefined."""
    return "undefined" if value is None or math.isnan(value) else format_value(value, as_percent, digits)


def count_distinguishing_digits(value: float, limit: float, as_percent: bool) -> int:
    """Return the least number of digits, from 4, at which `value` and `limit` are formatted differently."""
    for digits in range(4, _MAX_FLOAT_DIGITS + 1):
        if format_value(value, as_percent, digits) != format_value(limit, as_percent, digits):
            return digits
    return 4


def format_signed(value: float) -> str:
    return ("+" if value > 0 else "") + format_number(value)


def format_difference(difference: float, as_percent: bool) -> str:
    """Format the signed change of a metric, in percentage points if the metric is a percentage."""
    sign = "+" if difference > 0 else ""
    return f"{sign}{format_number(difference * 100, 3)} pp" if as_percent else sign + format_number(difference, 3)


def format_literal(value: object) -> str:
    """Format `value` as a user would type it in a check: 3, not 3.0."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else float.__repr__(value)
    return str(value)


def format_count(count: float, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{format_number(count)} {noun if count == 1 else plural}"


def format_list(
    items: Iterable[object],
    max_items: int = 8,
    total_count: int | None = None,
    conjunction: str = "and",
) -> str:
    """Return "a, b and c", or "a, b and 5 more". Pass `total_count` if `items` is already truncated."""
    all_texts = [format_literal(item) for item in items]
    texts = all_texts[:max_items]
    if (omitted_count := (total_count or len(all_texts)) - len(texts)) > 0:
        texts.append(f"{omitted_count:,} more")
    return f" {conjunction} ".join(part for part in (", ".join(texts[:-1]), *texts[-1:]) if part)


def find_close_matches(word: str, known_names: Iterable[str]) -> list[str]:
    """Return the names that are most similar to `word`, ignoring case."""
    names_by_key = {name.casefold(): name for name in known_names}
    word = word.casefold()[:100]
    # difflib ranks transposed letters low, though they are the most frequent typo: mea for mae.
    anagrams = [key for key in names_by_key if len(key) == len(word) and sorted(key) == sorted(word)]
    matches = dict.fromkeys([*anagrams, *difflib.get_close_matches(word, names_by_key)])
    return [names_by_key[key] for key in matches][:_MAX_SUGGESTIONS]


def correct_typo(word: str, known_names: Iterable[str], min_length: int = 3) -> str | None:
    """Return the only one of `known_names` of which `word` is a misspelling, or None.

    This is stricter than `find_close_matches`, because similar names often differ in meaning: mase and mse.
    A name shorter than `min_length` is corrected only for transposed letters.
    """
    candidates = [name for name in known_names if _is_typo(word.casefold(), name.casefold(), min_length)]
    return candidates[0] if len(candidates) == 1 else None


def _is_typo(word: str, name: str, min_length: int) -> bool:
    """Return whether the two differ by one adjacent transposition, or by one letter other than the first."""
    length = min(len(word), len(name))
    prefix_length = next((index for index in range(length) if word[index] != name[index]), length)
    word_suffix, name_suffix = word[prefix_length:], name[prefix_length:]
    if word_suffix[:2][::-1] + word_suffix[2:] == name_suffix:
        return True
    if length < min_length or not prefix_length or (word_suffix + name_suffix)[0].isdigit():  # f2 is not f1.
        return False
    return word_suffix[1:] in (name_suffix, name_suffix[1:]) or word_suffix == name_suffix[1:]


def suggest_names(word: str, known_names: Sequence[str], plural_noun: str) -> str:
    """Return a sentence with the close matches of an unknown name or, if there are none, all known names."""
    if matches := find_close_matches(word, known_names):
        return f"Did you mean {format_list(matches, conjunction='or')}?"
    return f"The {plural_noun} are {format_list(known_names, 45)}." if known_names else f"There are no {plural_noun}."


def escape_unprintable(text: str) -> str:
    """Replace newlines, terminal escapes and other invisible characters with backslash escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
