"""Parse the scope of a check: `per`, `anywhere` and `where`."""

import re

from ..data.date_parts import DATE_PARTS, DatePart, parse_date_part
from .checks import OPERATORS, OVERALL, CheckSyntaxError, Condition, Scope, quote_literal
from .numbers import parse_number_literal
from .tokenizer import TokenSpan, unquote_literal
lazy from ..data import periods
lazy from ..data.time_parsing import DEFAULT_DATE_FORMATS, NUMERIC_DATE, parse_date, parse_duration

_COMPARISONS = frozendict({**OPERATORS, "=": "=", "==": "=", "!=": "!=", "≠": "!=", "<>": "!="})
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?", re.ASCII)
_IS_KEYWORD_PATTERN = re.compile(r"(?is)(?P<column>.*?\S)\s++is\s++(?P<negation>not\s++)?(?P<value>.+)")
_BARE_VALUE_LIST = re.compile(r"(?is)(?P<head>.*?\S\s++in)\s++[\[{]?(?P<values>[^\[\]{}()]+)[\]}]?")
_NULL_WORDS = ("null", "none", "nan", "na", "empty")


def parse_scope(span: TokenSpan) -> Scope:
    """Parse `[per COLUMN, ... | anywhere] [where CONDITION and ...]`."""
    if not span:
        return OVERALL
    grouping, *filters = span.split_at_keyword("where")
    if len(filters) > 1:
        correction = span.substitute(f"{grouping} where {' and '.join(map(str, filters))}".strip())
        raise CheckSyntaxError("Join conditions with `and`.", "repeated_where", correction)
    where = _parse_filter(span, grouping, filters[0]) if filters else ()
    if not grouping or str(grouping).casefold() == "anywhere":
        return Scope(where, anywhere=bool(grouping))
    return Scope(where, _parse_group_columns(grouping))


def _parse_filter(scope: TokenSpan, grouping: TokenSpan, conditions: TokenSpan) -> tuple[Condition, ...]:
    # `per` as the first or last word is a column name or a value, so only the words between are searched.
    per_index = 1 + conditions[1:-1].find_keyword("per")
    if per_index < len(conditions) - 1 or conditions[1:][-1:].has_keyword("anywhere"):
        raise CheckSyntaxError(
            "`per` and `anywhere` come before `where`. Quote a name or value that contains such a word.",
            "grouping_after_where",
            None if grouping else scope.substitute(f"{conditions[per_index:]} where {conditions[:per_index]}"),
        )
    return tuple(map(_parse_condition, conditions.split_at_keyword("and")))


def _parse_group_columns(grouping: TokenSpan) -> tuple[str, ...]:
    column_list = grouping[1:]
    if grouping.find_keyword("per") != 0 or column_list.has_keyword("per", "anywhere"):
        raise CheckSyntaxError(
            "A check takes one of `per COLUMN` and `anywhere`, optionally followed by `where`. "
            "Quote a name that contains such a word.",
            "invalid_grouping",
        )
    if column_list[:-1].has_keyword("and"):
        correction = column_list.substitute(", ".join(map(str, column_list.split_at_keyword("and"))))
        summary = "Separate columns with commas, or quote a name that contains `and`."
        raise CheckSyntaxError(summary, "and_between_columns", correction)
    columns = tuple(map(parse_column, column_list.split(lambda token: token.text == ",")))
    if not all(columns) or len(set(columns)) < len(columns) or column_list.has_kind("operator"):
        summary = "`per` takes column names, each once, as in `per region, store`. Conditions follow `where`."
        raise CheckSyntaxError(summary, "invalid_group_columns")
    return columns


def parse_column(span: TokenSpan) -> str:
    """Return the name of a column, or of a date part such as `month(date)`, without quotes."""
    texts = [token.text for token in span.tokens]
    is_call = len(texts) == 4 and texts[0].lower() in DATE_PARTS and texts[1::2] == ["(", ")"]
    if is_call and span[2:3].has_kind("quoted"):
        return f"{texts[0].lower()}({unquote_literal(texts[2])})"
    return unquote_literal(str(span))


def _parse_condition(span: TokenSpan) -> Condition:
    index = span.find(lambda token: token.kind == "operator")
    if (list_index := _find_value_list(span)) is not None:
        return _parse_membership(span, list_index)
    if index in (0, len(span)):
        return _parse_is_missing_condition(span)
    operator_span, value_span = span[index : index + 1], span[index + 1 :]
    if str(operator_span) not in _COMPARISONS:
        transposed = str(operator_span)[::-1]
        summary = f"{operator_span} is not an operator. Use {transposed}."
        raise CheckSyntaxError(summary, "invalid_operator", operator_span.substitute(transposed))
    if not value_span:
        summary = f"The value after {str(span)!r} is missing. Quote a value that is the word `and`."
        raise CheckSyntaxError(summary, "missing_condition_value")
    if not _is_single_value(value_span):
        raise CheckSyntaxError(
            f"{str(span)!r} is not one comparison with one value. Join conditions with `and`; there is no `or`. "
            f"If that is the value, write it as {quote_literal(str(value_span))}.",
            "compound_condition",
        )
    operator, value = _COMPARISONS[str(operator_span)], unquote_literal(str(value_span))
    column = parse_column(span[:index])
    if operator not in ("=", "!="):
        with value_span.expand_correction():
            _validate_ordered_value(operator, value, parse_date_part(column))
    return Condition(column, operator, value)


def _find_value_list(span: TokenSpan) -> int | None:
    """Return the index of the parenthesis in `COLUMN in (`, unless it belongs to a name or to a compared value."""
    for index in range(2, span.find(lambda token: token.kind == "operator")):
        if span.tokens[index].text == "(" and span[index - 1 : index].has_keyword("in"):
            following = span[index + span[index:].find(lambda token: token.text == ")") + 1 :][:1]
            if not (following.has_kind("operator") or following.has_keyword("is")):  # As in `size in (cm) > 3`.
                return index
    return None


def _parse_membership(span: TokenSpan, list_index: int) -> Condition:
    """Parse `COLUMN [not] in (VALUE, ...)`."""
    column = span[: list_index - 1]
    is_negated = len(column) > 1 and column[-1:].has_keyword("not")
    items = span[list_index + 1 : -1].split(lambda token: token.text == ",")
    if len(items) > 1 and not items[-1]:  # A trailing comma, as in a Python tuple.
        items.pop()
    if span.tokens[-1].text != ")" or not all(
        item and _is_single_value(item) and not item.has_kind("punctuation") and not item[1:].has_kind("quoted")
        for item in items
    ):
        raise CheckSyntaxError(
            "`in` takes values in parentheses, separated by commas, as in `region in (north, south)`. Join conditions "
            "with `and`. Quote a value that contains a comma, a parenthesis, an operator or a keyword.",
            "invalid_value_list",
        )
    members = tuple(dict.fromkeys(unquote_literal(str(item)) for item in items))
    return Condition(
        parse_column(column[:-1] if is_negated else column), "not in" if is_negated else "in", None, members
    )


def _is_single_value(span: TokenSpan) -> bool:
    if span.tokens[0].text in ("<", ">", "<=", ">="):  # As in the class label >50K.
        span = span[1:]
    words = [token.text for token in span.tokens if token.kind == "word"]
    has_open_quote = span[:1].has_kind("word") and words[0].startswith(("'", '"'))
    has_logic = span[1:].has_keyword("or") or any("&" in word or "|" in word for word in words)
    return not (has_open_quote or has_logic or span.has_kind("operator") or span[:-1].has_kind("quoted"))


def _parse_is_missing_condition(span: TokenSpan) -> Condition:
    """Parse `COLUMN is [not] missing`, the only other condition without an operator."""
    for suffix, operator in ((["is", "missing"], "="), (["is", "not", "missing"], "!=")):
        column = span[: -len(suffix)]
        if column and not column.has_kind("operator") and str(span[-len(suffix) :]).casefold().split() == suffix:
            return Condition(parse_column(column), operator, None)
    correction = None
    if match := _IS_KEYWORD_PATTERN.fullmatch(str(span)):
        if match["value"].casefold() in _NULL_WORDS:
            predicate = "is not missing" if match["negation"] else "is missing"
        else:
            predicate = f"{'!=' if match['negation'] else '='} {match['value']}"
        correction = span.substitute(f"{match['column']} {predicate}")
    elif match := _BARE_VALUE_LIST.fullmatch(str(span)):
        correction = span.substitute(f"{match['head']} ({match['values']})")
    subject = f"{str(span)!r} is not a condition" if span else "`where` needs a condition"
    summary = f"{subject} such as `region = north` or `age >= 18`. Quote a value that contains `and`."
    raise CheckSyntaxError(summary, "invalid_condition", correction)


def _validate_ordered_value(operator: str, value: str, part: DatePart | None) -> None:
    """Raise unless `value` is a number, a date, a duration or a value of the date `part`."""
    if part and (periods.parse_period(part.unit, value) or periods.parse_position(part.unit, value)):
        return
    is_date = any(parse_date(value, date_format) for date_format in DEFAULT_DATE_FORMATS)
    if is_date or parse_duration(value, allow_abbreviations=True):
        return
    if _ISO_DATE.fullmatch(value) or NUMERIC_DATE.match(value):
        raise CheckSyntaxError(f"There is no date {value}. Dates are written year-month-day.", "invalid_date")
    try:
        parse_number_literal(value)
    except CheckSyntaxError as error:
        summary = f"{operator} compares with a number, a date such as 2026-12-31 or a duration such as 7 days."
        if part:
            summary = f"{part.unit}({part.source}) compares with {periods.LITERAL_EXAMPLES[part.unit]}."
        raise CheckSyntaxError(f"{summary} {error.summary}", error.code, error.correction) from None
