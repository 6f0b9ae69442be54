"""Parse a reduction, such as `ratio(selection_rate, by=sex)`, or one of the fairness shorthands for them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..formatting import correct_typo, format_literal, suggest_names
from ..metrics import registry
from ..metrics.definition import BoundMetric, ReductionFormula, ReductionKind
from ..metrics.reductions import build_reduction
from .checks import CheckSyntaxError, quote_column
from .numbers import parse_amount
from .scopes import parse_column
from .tokenizer import TokenSpan, unquote_literal

MAX_REDUCTION_DEPTH = 3
# By name: the kind and, for a shorthand, the metrics that it reduces.
REDUCTIONS: Mapping[str, tuple[ReductionKind, tuple[str, ...]]] = frozendict(
    mean=("mean", ()),
    median=("quantile", ()),
    quantile=("quantile", ()),
    difference=("difference", ()),
    ratio=("ratio", ()),
    demographic_parity_difference=("difference", ("selection_rate",)),
    demographic_parity_ratio=("ratio", ("selection_rate",)),
    equalized_odds_difference=("difference", ("recall", "fpr")),
)
NAMES_BY_NORMALIZED_NAME = frozendict({registry.normalize_name(name): name for name in REDUCTIONS})
_DEPTH_CHANGES = frozendict({"(": 1, ")": -1})


def find_reduction_name(text: str) -> str | None:
    return NAMES_BY_NORMALIZED_NAME.get(registry.normalize_name(text))


def starts_with_metric(span: TokenSpan) -> bool:
    """Return whether the first argument is a metric and others follow, which no user's metric accepts."""
    first, *others = _split_arguments(_get_argument_list(span))
    return bool(first and others) and not _is_named(first)


def parse_reduction(name: str, span: TokenSpan, parse_inner: Callable[[TokenSpan], BoundMetric]) -> BoundMetric:
    """Parse the reduction `name`, whose whole text is `span`. `parse_inner` parses the metric that it reduces."""
    kind, metric_names = REDUCTIONS[name]
    depths = list(_iter_depths(span))
    if any(depths) and (depths[-1] or min(depths[depths.index(max(depths)) : -1]) <= 0):
        raise CheckSyntaxError(f"The parameters of {name} must end with one `)`.", "unclosed_parenthesis")
    arguments = list(filter(None, _split_arguments(_get_argument_list(span))))
    example = f"{name}({'' if metric_names else 'mae, '}by=region{', q=0.9' if name == 'quantile' else ''})"
    if metric_names:
        metrics, key_parts = tuple(map(registry.get_builtin, metric_names)), []
    elif not arguments or _is_named(arguments[0]):
        raise CheckSyntaxError(f"{name} takes a metric first, as in {example}.", "missing_reduced_metric")
    else:
        _validate_depth(span)
        metrics = (parse_inner(arguments.pop(0)),)
        key_parts = [metrics[0].key]
    values = _parse_arguments(name, arguments, takes_class=bool(metric_names))
    for required in ("by", "q") if name == "quantile" else ("by",):
        if required not in values:
            summary = f"{name} needs the parameter {required}, as in {example}."
            raise CheckSyntaxError(summary, "missing_parameter", names=[required])
    if kind in ("difference", "ratio") and (repeated := set(values["by"]) & metrics[0].group_columns):
        summary = f"{name} and the reduction inside it both group by {min(repeated)}. Use another column."
        raise CheckSyntaxError(summary, "repeated_group_column")
    if "class" in values:
        metrics = tuple(metric._replace(explicit_arguments=(("class", values["class"]),)) for metric in metrics)
    formula = ReductionFormula(
        kind, metrics, values["by"], values.get("q", 0.5), "undefined" in values, values.get("min_rows", 0)
    )
    key_parts += (f"{parameter}={_format_argument(value)}" for parameter, value in sorted(values.items()))
    return build_reduction(f"{name}({', '.join(key_parts)})", formula)


def _get_argument_list(span: TokenSpan) -> TokenSpan:
    return span[span.find(lambda token: token.text == "(") + 1 : -1]


def _iter_depths(span: TokenSpan) -> Iterator[int]:
    """Yield the number of open parentheses after each token."""
    depth = 0
    for token in span.tokens:
        yield (depth := depth + _DEPTH_CHANGES.get(token.text, 0))


def _split_arguments(span: TokenSpan) -> list[TokenSpan]:
    """Split at the commas outside parentheses. A comma before a digit is a decimal separator."""
    depths = dict(zip(span.tokens, _iter_depths(span), strict=True))
    return span.split(lambda token: token.text == "," and not depths[token] and not span.source[token.end].isdigit())


def _is_named(argument: TokenSpan) -> bool:
    return argument.find(lambda token: token.kind == "operator") < argument.find(lambda token: token.text == "(")


def _validate_depth(span: TokenSpan) -> None:
    """Reductions nest in their first argument, so their names are the words before the leading parentheses."""
    leading_span = span[: span.find(lambda token: token.text in (",", ")"))]
    names = leading_span.split(lambda token: token.text == "(")[:-1]
    if sum(find_reduction_name(str(name)) is not None for name in names) > MAX_REDUCTION_DEPTH:
        summary = f"Reductions may be nested {MAX_REDUCTION_DEPTH} deep."
        raise CheckSyntaxError(summary, "reductions_too_deep", limit=MAX_REDUCTION_DEPTH)


def _parse_arguments(reduction_name: str, arguments: list[TokenSpan], takes_class: bool) -> dict[str, Any]:
    """Return the values by parameter name. `undefined=fail` is the default, and is omitted."""
    parsers: dict[str, Callable[[TokenSpan], Any]] = {"by": _parse_columns}
    if reduction_name == "quantile":
        parsers["q"] = _parse_level
    if takes_class:
        parsers["class"] = lambda span: unquote_literal(str(span))
    parsers |= {"min_rows": _parse_min_rows, "undefined": _parse_undefined}
    values: dict[str, Any] = {}
    for argument in arguments:
        index = argument.find(lambda token: token.text == "=")
        written_name, value_span = str(argument[:index]), argument[index + 1 :]
        if index == len(argument):
            correction = None if "by" in values else argument.substitute(f"by={written_name.removeprefix('by ')}")
            summary = "Parameters are written as name=value. For several columns, write by=(sex, age)."
            raise CheckSyntaxError(summary, "positional_argument", correction)
        if (name := written_name.casefold()) not in parsers:
            corrected = "by" if name == "per" else correct_typo(written_name, parsers)
            summary = f"{reduction_name} has no parameter {written_name!r}. "
            summary += suggest_names(written_name, list(parsers), "parameters")
            correction = corrected and argument.substitute(f"{corrected}={value_span}")
            raise CheckSyntaxError(summary, "unknown_parameter", correction)
        if name in values:
            raise CheckSyntaxError(f"The parameter {name} is given twice.", "duplicate_parameter")
        if not value_span:
            raise CheckSyntaxError(f"The value of {name} is missing.", "invalid_argument", name=name)
        with value_span.expand_correction():
            values[name] = parsers[name](value_span)
    return {name: value for name, value in values.items() if (name, value) != ("undefined", "fail")}


def _parse_columns(span: TokenSpan) -> tuple[str, ...]:
    is_list = span.tokens[0].text == "(" and span.tokens[-1].text == ")"
    columns = tuple(map(parse_column, _split_arguments(span[1:-1] if is_list else span)))
    if not all(columns) or len(set(columns)) < len(columns) or span.has_kind("operator"):
        summary = f"by must be a column, or several as in by=(sex, age), got {str(span)!r}."
        raise CheckSyntaxError(summary, "invalid_argument", name="by")
    return columns


def _parse_level(span: TokenSpan) -> float:
    if not 0 < (level := parse_amount(str(span)).value) < 1:
        summary = f"q must be a number between 0 and 1, got {str(span)!r}."
        raise CheckSyntaxError(summary, "invalid_argument", f"{span}%" if 1 < level < 100 else None, name="q")
    return level


def _parse_min_rows(span: TokenSpan) -> int:
    row_count, is_percent = parse_amount(str(span))
    if is_percent or row_count < 1 or not row_count.is_integer():
        summary = f"min_rows must be a whole number of 1 or more, got {str(span)!r}."
        raise CheckSyntaxError(summary, "invalid_argument", name="min_rows")
    return int(row_count)


def _parse_undefined(span: TokenSpan) -> str:
    if (policy := unquote_literal(str(span)).casefold()) not in ("skip", "fail"):
        summary = f"undefined must be skip or fail, got {str(span)!r}."
        raise CheckSyntaxError(summary, "invalid_argument", name="undefined")
    return policy


def _format_argument(value: tuple[str, ...] | str | float) -> str:
    if not isinstance(value, tuple):
        return format_literal(value)
    columns = ", ".join(map(quote_column, value))
    return f"({columns})" if len(value) > 1 else columns
