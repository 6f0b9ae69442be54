"""Comparison of one column with the literal of a condition, by value and not by representation."""

import math
import operator
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..config.checks import CheckSyntaxError, Condition
from ..config.numbers import parse_number_literal
from ..data.arrays import Array
from ..data.columns import Column, Level
from ..data.date_parts import DatePart
from ..data.time_levels import TimeLevels
from ..data.time_parsing import DEFAULT_DATE_FORMATS, NUMERIC_DATE, TimeValue, parse_date, parse_duration
from ..exceptions import ModelQualityError
from ..formatting import format_literal
lazy from ..data import periods
lazy from ..data.dates import AmbiguousDateError, get_date_formats, parse_date_levels
lazy from ..data.equality import normalize_text, parse_number

_NAMED_NUMBERS = {"true": 1, "false": 0, "inf": math.inf, "-inf": -math.inf}
_OPERATORS = frozendict(
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
)
_MIN_DATE_DIGITS = 4  # Text with this many digits may be a date in an unknown format.


def match_date_part(part: DatePart, levels: TimeLevels, dates: Column, condition: Condition) -> Array:
    """Compare with one period, such as 2026-05, or with a position that recurs, such as May."""
    literal = condition.value
    if literal is None or (part.unit == "day" and is_date_literal(literal, dates) and ":" not in literal):
        return evaluate_condition(dates, condition)
    if (target := periods.parse_period(part.unit, literal)) is not None:
        numbers = periods.compute_period_numbers(part.unit, levels.times)
    elif (target := periods.parse_position(part.unit, literal)) is not None:
        numbers = periods.compute_positions(part.unit, levels.times)
    else:
        raise ModelQualityError(
            f"In `where {condition}`, the value must be {periods.LITERAL_EXAMPLES[part.unit]}.",
            code="invalid_date_part_value",
            condition=condition,
        )
    return np.asarray(_OPERATORS[condition.operator](numbers, target))[dates.values]


def evaluate_condition(column: Column, condition: Condition) -> Array:
    """Return the mask of rows that meet `condition`, which is not a list. A missing value meets only `!=`."""
    if condition.operator == "!=":
        return ~evaluate_condition(column, condition._replace(operator="="))
    literal = condition.value
    if literal is None:
        if column.levels is None:
            return np.isnan(column.values)
        if isinstance(column.levels, TimeLevels):
            return np.isnat(column.levels.times)[column.values]
        return np.array([level is None for level in column.levels], bool).take(column.values)
    if isinstance(column.levels, TimeLevels):
        return _match_time_levels(column, column.levels, condition, literal).take(column.values)
    is_date = is_date_literal(literal, column)
    if column.levels is None and not (is_date and column.date_formats):
        return _match_numbers(column, condition, literal)
    # With `date_format`, integers such as 20260131 are dates too.
    codes, levels = column.encode()
    if is_date:
        return _match_text_dates(column, levels, condition, literal)[codes]
    return _match_text(levels, condition, literal)[codes]


def is_date_literal(literal: str, column: Column) -> bool:
    """Return whether `literal` is a date and not a number, which it can be under a `date_format` such as %Y%m%d."""
    date_formats = DEFAULT_DATE_FORMATS | get_date_formats(column)
    return parse_number(literal) is None and any(parse_date(literal, date_format) for date_format in date_formats)


def _match_numbers(column: Column, condition: Condition, literal: str) -> Array:
    try:
        target = _parse_literal(literal, is_exact=column.values.dtype.kind == "i")
    except CheckSyntaxError as error:
        # Plain text may occur in another batch of this column. 1k and 1,000 were meant as numbers.
        is_date = is_date_literal(literal, column)
        is_text = not (error.correction or is_date or parse_duration(literal))
        if (condition.operator == "=" and is_text) or np.isnan(column.values).all():
            return np.zeros(len(column.values), bool)
        hint = f" Write: {error.correction}" if error.correction else ""
        if is_date:
            hint = " If they encode dates, set `date_format`."
        raise ModelQualityError(
            f"In `where`, {condition.column} holds numbers. {error.summary}{hint}",
            code="non_numeric_condition",
            condition=condition,
            correction=error.correction,
            is_date=is_date,
        ) from None
    return column.compare(_OPERATORS[condition.operator], target)


def _parse_literal(literal: str, is_exact: bool) -> float:
    """Parse a number as a user or a segment label writes it. If `is_exact`, integers past 2**53 are not rounded."""
    if is_exact and re.fullmatch(r"[+-]?\d+", literal):
        return int(literal)
    name = literal.casefold()
    return _NAMED_NUMBERS[name] if name in _NAMED_NUMBERS else parse_number_literal(literal)


def _match_text(levels: Sequence[Level], condition: Condition, literal: str) -> Array:
    duration = parse_duration(literal, allow_abbreviations=True)
    if condition.operator != "=":
        numbers = [parse_number(level) for level in levels]
        for level, number in zip(levels, numbers, strict=True):
            if level is not None and (number is None or duration):
                raise _build_text_error(condition, "durations" if duration else "numbers", level)
        if duration:
            return np.zeros(len(levels), bool)
        bound, compare = _parse_literal(literal, is_exact=True), _OPERATORS[condition.operator]
        return np.array([number is not None and compare(number, bound) for number in numbers], bool)
    _reject_localized_numbers(levels, condition, literal)
    if (target := parse_number(literal)) is not None:
        level_mask = np.array([parse_number(level) == target for level in levels], bool)
        return _match_fraction_text(levels, level_mask, condition, literal) if target % 1 else level_mask
    text = normalize_text(literal)
    level_mask = np.array(
        [level is not None and normalize_text(format_literal(level)) == text for level in levels], bool
    )
    if duration:
        level_mask |= np.array([parse_duration(str(level)) == duration for level in levels], bool)
    return level_mask


def _match_fraction_text(levels: Sequence[Level], value_mask: Array, condition: Condition, literal: str) -> Array:
    """Match a fraction by its spelling, because text such as 1.1 and 1.10 may be two versions."""
    spelling_mask = np.array([format_literal(level).strip() == literal for level in levels], bool)
    if value_mask.any() and not spelling_mask.any():
        raise ModelQualityError(
            f"In `where {condition}`, {condition.column} holds text that spells this number differently. Convert the "
            "column to numbers, or write the value as the column does.",
            details=f"It holds {levels[int(value_mask.argmax())]!r}.",
            code="number_spelling_mismatch",
            condition=condition,
        )
    return spelling_mask


def _reject_localized_numbers(levels: Sequence[Level], condition: Condition, literal: str) -> None:
    """Raise if equality depends on reading a separator, as between `30,0` and `30`: such text may be a code."""
    if not (targets := _parse_possible_numbers(literal)):
        return
    is_plain = parse_number(literal) is not None
    for level in levels:
        if level is None or level == literal or (is_plain and "," not in str(level)):
            continue
        if (is_plain or parse_number(level) is not None) and targets & _parse_possible_numbers(str(level)):
            raise ModelQualityError(
                f"In `where {condition}`, {condition.column} holds text, which may or may not equal that number. "
                "Convert the column to numbers, or write the value as the column does.",
                details=f"It holds {level!r}.",
                code="ambiguous_number_text",
                condition=condition,
            )


def _parse_possible_numbers(text: str) -> set[float]:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        return {float(text.replace(",", separator)) for separator in ("", ".")}
    with suppress(CheckSyntaxError):
        return {parse_number_literal(text)}
    return set()


def _match_text_dates(column: Column, levels: Sequence[Level], condition: Condition, literal: str) -> Array:
    """Compare a date with text levels, of which some are not dates or have an undetermined day/month order."""
    date_formats = get_date_formats(column)
    try:
        values, date_formats = parse_date_levels(levels, condition.column, date_formats)
    except AmbiguousDateError:
        # Equality with a date in the column's own notation does not depend on the order.
        if condition.operator == "=" and NUMERIC_DATE.match(literal) and len(date_formats) > 1:
            level_masks = [
                _match_text_dates(column._replace(date_formats=frozenset({date_format})), levels, condition, literal)
                for date_format in date_formats
            ]
            if _are_all_equal(level_masks):
                return level_masks[0]
        raise
    for level, value in zip(levels, values, strict=True):
        is_unparsed = level is not None and value is None
        if is_unparsed and (condition.operator != "=" or sum(map(str.isdigit, str(level))) >= _MIN_DATE_DIGITS):
            raise _build_text_error(condition, "dates", level)
    dated_column = column._replace(date_formats=date_formats)
    return _match_time_levels(dated_column, TimeLevels.from_values(values), condition, literal)


def _are_all_equal(masks: Sequence[Array]) -> bool:
    return all(np.array_equal(masks[0], mask) for mask in masks[1:])


def _build_text_error(condition: Condition, type_name: str, level: Level) -> ModelQualityError:
    hint = "Set `date_format`, or convert the column." if type_name == "dates" else "Convert the column."
    return ModelQualityError(
        f"`where {condition}` needs {condition.column} to hold {type_name}, but it holds "
        f"{'text' if isinstance(level, str) else 'numbers'}. {hint}",
        details=f"It holds {level!r}.",
        code="condition_type_mismatch",
        condition=condition,
        expected_type=type_name,
    )


def _match_time_levels(column: Column, levels: TimeLevels, condition: Condition, literal: str) -> Array:
    if np.isnat(levels.times).all():
        return np.zeros(len(levels), bool)
    if levels.is_duration:
        targets = {parse_duration(literal, allow_abbreviations=True)}
    else:
        targets = {parse_date(literal, date_format) for date_format in get_date_formats(column)}
    level_masks = [_compare_times(levels, condition, target) for target in targets if target]
    if level_masks and _are_all_equal(level_masks):
        return level_masks[0]
    if condition.operator == "=" and not level_masks:
        # A label outside the years 1 to 9999, or a word that may occur in another batch of this column.
        label_mask = np.array([label == literal for label in levels], bool)
        if label_mask.any() or not any(map(str.isdigit, literal)):
            return label_mask
    example = "7 days" if levels.is_duration else "2026-12-31"
    raise ModelQualityError(
        f"In `where`, {condition.column} holds {levels.type_name}. Write {literal!r} in the form {example}.",
        code="invalid_time_condition",
        condition=condition,
        column_type=levels.type_name,
    )


def _compare_times(levels: TimeLevels, condition: Condition, target: TimeValue) -> Array:
    """Compare local times, or instants if `target` has a time zone. A date with no time covers its whole day."""
    compare, bound = _OPERATORS[condition.operator], TimeLevels.from_values([target])
    times = levels.times
    if target.is_whole_day:
        return np.asarray(compare(times.astype("M8[D]"), bound.times.astype("M8[D]")))
    if target.utc_offset is not None:
        if (np.isnat(levels.utc_offsets) & ~np.isnat(times)).any():
            raise ModelQualityError(
                f"In `where`, {condition.column} holds dates without a time zone, but {condition.value!r} has one. "
                "Remove the zone from the value.",
                code="time_zone_mismatch",
                condition=condition,
            )
        times = levels.compute_utc_times()
    bound_time = bound.compute_utc_times()
    level_mask: Array = np.where(
        times == bound_time, compare(levels.nanoseconds, target.nanosecond), compare(times, bound_time)
    )
    return level_mask
