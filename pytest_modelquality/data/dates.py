"""Conversion of text columns to date and duration columns."""

from collections.abc import Collection, Iterable, Sequence

from ..exceptions import ModelQualityError
from ..formatting import format_literal
from .columns import Column, Level
from .time_levels import TimeLevels
from .time_parsing import DAY_FIRST, DEFAULT_DATE_FORMATS, NUMERIC_DATE, TimeValue, parse_date, parse_duration


class AmbiguousDateError(ModelQualityError):
    """Text dates whose day/month order is not determined."""


class DateOrderConflictError(AmbiguousDateError):
    """Text dates of which some have the day first and others the month."""

    def __init__(self, column: str) -> None:
        super().__init__(
            f"{column} holds dates as text, some with the day first and some with the month first. "
            "Write all rows in one `date_format`.",
            code="date_order_conflict",
            column=column,
        )


def get_date_formats(column: Column) -> frozenset[str]:
    return DEFAULT_DATE_FORMATS if column.date_formats is None else column.date_formats


def find_date_formats(texts: Iterable[str], candidates: Collection[str] = DEFAULT_DATE_FORMATS) -> frozenset[str]:
    """Return the formats under which every non-blank text is a date. Results of chunks combine by intersection."""
    date_formats = frozenset(candidates)
    for text in texts:
        if text and not text.isspace():
            date_formats = frozenset(candidate for candidate in date_formats if parse_date(text, candidate))
            if not date_formats:
                break
    return date_formats


def parse_date_levels(
    levels: Sequence[Level], name: str, date_formats: Collection[str]
) -> tuple[list[TimeValue | None], frozenset[str]]:
    """Return each level's date, or None if it is not one, and the formats under which all those dates are valid."""
    texts = [None if level is None else format_literal(level) for level in levels]
    if not any(text and NUMERIC_DATE.match(text) for text in texts) and set(date_formats) == DEFAULT_DATE_FORMATS:
        return [parse_date(text, DAY_FIRST) if text else None for text in texts], DEFAULT_DATE_FORMATS
    dates_by_format = {
        date_format: [parse_date(text, date_format) if text else None for text in texts]
        for date_format in sorted(date_formats)
    }
    # A format is valid if it parses every text that any format parses.
    date_count = sum(map(any, zip(*dates_by_format.values(), strict=True)))
    valid_formats = [
        date_format for date_format, dates in dates_by_format.items() if len(dates) - dates.count(None) == date_count
    ]
    if not valid_formats:
        raise DateOrderConflictError(name)
    values, *alternatives = (dates_by_format[date_format] for date_format in valid_formats)
    for alternative in alternatives:
        for text, value, other in zip(texts, values, alternative, strict=True):
            if value != other:
                raise AmbiguousDateError(
                    f"{name} holds dates as text, and no row determines the order of day and month. "
                    f'Set `date_format`, such as "%d/%m/%Y" or "%m/%d/%Y".',
                    details=f"It holds {text!r}.",
                    code="ambiguous_date_order",
                    column=name,
                )
    return values, frozenset(valid_formats)


def infer_time_column(column: Column, name: str) -> Column:
    """Return a text column as a date or duration column if all its levels are one.

    Other text stays text, with the `date_formats` that its dates allow.
    Raise `AmbiguousDateError` if the day/month order is undetermined.
    """
    if column.levels is None or isinstance(column.levels, TimeLevels):
        return column
    texts = [level for level in column.levels if isinstance(level, str)]
    if not texts:
        return column
    date_formats = get_date_formats(column)
    has_dates = any(parse_date(texts[0], candidate) for candidate in date_formats) or any(
        map(NUMERIC_DATE.match, texts)
    )
    if not (has_dates or parse_duration(texts[0])):
        return column
    codes, levels = column.encode()  # A sample of rows needs only a few of the levels parsed.
    values: list[TimeValue | None]
    if has_dates:
        try:
            values, date_formats = parse_date_levels(levels, name, date_formats)
        except DateOrderConflictError:
            return column._replace(date_formats=frozenset())
        column = column._replace(date_formats=date_formats)
    else:
        values = [parse_duration(str(level)) for level in levels]
    labels = [None if level is None else str(level) for level in levels]
    if values.count(None) > labels.count(None):
        return column
    return column._replace(values=codes, levels=TimeLevels.from_values(values, labels))
