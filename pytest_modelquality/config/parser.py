"""Parse one line of text into a `Check`: METRIC (OPERATOR LIMIT | does not regress) SCOPE."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ..formatting import correct_typo
from ..metrics import registry
from ..metrics.definition import MetricDefinition
from .checks import (
    MIRRORED_OPERATORS,
    OPERATORS,
    Amount,
    Check,
    CheckSyntaxError,
    RegressionCheck,
    ThresholdCheck,
)
from .limits import parse_limit
from .metric_parser import parse_metric, parse_metric_span
from .numbers import parse_amount
from .scopes import parse_scope
from .tokenizer import TokenSpan
from .validation import validate_limit, validate_margin

MAX_CHECK_LENGTH = 2000
_MAX_CORRECTION_STEPS = 4
_SCOPE_KEYWORDS = ("per", "anywhere", "where")
_SCOPE_SYNONYMS = ("by", "for", "each", "if", "when")
_SYNONYM_SCOPE = re.compile(r"(?is)(.*?\S)\s++(?:by|for each|for every|for|in each|each|if|when)\s+(\S.*)")
_MARGIN_WORDS = ["by", "more", "than"]
_INCOMPLETE_MARGIN = re.compile(r"(?i)(?:by\s+|more\s+than\s+)?([\d.].*)")


class CheckParts(NamedTuple):
    metric: TokenSpan
    predicate: TokenSpan  # An operator or `does not regress`. Empty if the text has neither.
    limit: TokenSpan
    scope: TokenSpan


def parse_check(text: str, source_path: Path, reference_names: Collection[str] = ()) -> Check:
    """Parse `text`, resolving users' metrics from `source_path`. An error's `correction` is a valid check or None."""
    try:
        return _parse_check(text, source_path, reference_names)
    except CheckSyntaxError as error:
        error.correction = _complete_correction(error.correction, source_path, reference_names)
        raise


def infer_check(metric_name: str, limit_text: str, source_path: Path) -> str | None:
    """Return the check that a YAML mapping such as `r2: 0.7` stands for, if any."""
    if len(metric_name + limit_text) >= MAX_CHECK_LENGTH:
        return None
    return _complete_correction(_insert_operator(metric_name, limit_text, source_path), source_path)


def split_check(text: str) -> CheckParts:
    span = TokenSpan.from_text(text)
    start = span.find(lambda token: token.kind in ("operator", "regress") or token.text == "(")
    if str(span[start : start + 1]) == "(":  # The arguments contain `=`.
        start += span[start:].find_closing_parenthesis()
        start += span[start:].find(lambda token: token.kind in ("operator", "regress"))
    end = start + 1
    if span[start:end].has_kind("operator") and str(span[end : end + 1]) == "=":  # As in `> =`.
        end += 1
    scope_start = end + span[end:].find_keyword(*_SCOPE_KEYWORDS)
    return CheckParts(span[:start], span[start:end], span[end:scope_start], span[scope_start:])


def _complete_correction(text: str | None, source_path: Path, reference_names: Collection[str] = ()) -> str | None:
    """Correct any further errors in `text`. Return None if that does not lead to a valid check."""
    for _ in range(_MAX_CORRECTION_STEPS):
        if text is None:
            break
        try:
            return _parse_check(text, source_path, reference_names).text
        except CheckSyntaxError as error:
            text = error.correction
    return None


def _parse_check(text: str, source_path: Path, reference_names: Collection[str]) -> Check:
    if len(text) > MAX_CHECK_LENGTH:
        summary = f"A check may be {MAX_CHECK_LENGTH:,} characters long; this has {len(text):,}."
        raise CheckSyntaxError(summary, "check_too_long", limit=MAX_CHECK_LENGTH)
    text = text.strip()
    parts = split_check(text)
    if not (parts.metric and parts.predicate):
        raise _build_missing_predicate_error(text, source_path)
    _validate_part_order(parts, source_path)
    metric = parse_metric_span(parts.metric, source_path)
    if parts.predicate.has_kind("regress"):
        margin = _parse_margin(parts.limit, metric.definition) if parts.limit else None
        return RegressionCheck(text=text, metric=metric, margin=margin, scope=parse_scope(parts.scope))
    symbol = "".join(token.text for token in parts.predicate.tokens)
    if symbol not in OPERATORS:
        correction = parts.predicate.substitute(symbol[::-1]) if symbol[::-1] in OPERATORS else None
        raise CheckSyntaxError(f"{symbol} is not an operator. Use <=, >=, < or >.", "invalid_operator", correction)
    with parts.limit.expand_correction():
        limit = parse_limit(str(parts.limit), reference_names)
        validate_limit(metric.definition, limit)
    scope = parse_scope(parts.scope)
    return ThresholdCheck(text=text, metric=metric, operator=OPERATORS[symbol], limit=limit, scope=scope)


def _insert_operator(metric_name: str, limit_text: str, source_path: Path) -> str | None:
    """Join a metric and a limit, with the operator that bounds the metric's bad side unless there is one."""
    try:
        definition = parse_metric(metric_name, source_path).definition
    except CheckSyntaxError:
        return None
    if TokenSpan.from_text(limit_text)[:1].has_kind("operator", "regress"):
        return f"{metric_name} {limit_text}"
    return f"{metric_name} {'>=' if definition.better == 'higher' else '<='} {limit_text}"


def _build_missing_predicate_error(text: str, source_path: Path) -> CheckSyntaxError:
    metric_name, _, remainder = text.replace(":", " ").partition(" ")
    span = TokenSpan.from_text(remainder)
    scope_start = span.find_keyword(*_SCOPE_KEYWORDS)
    if correct_typo(str(span[:scope_start]), ["does not regress", "not regress", "no regression"]):
        correction = f"{metric_name} does not regress {span[scope_start:]}"
    else:
        correction = _insert_operator(metric_name, remainder.strip(), source_path)
    summary = "A check is a metric and a limit, as in `mae <= 10000`, or `mae does not regress`."
    return CheckSyntaxError(summary, "missing_predicate", correction)


def _validate_part_order(parts: CheckParts, source_path: Path) -> None:
    metric, predicate, limit, scope = parts
    name = metric[: metric.find(lambda token: token.text == "(")]
    if 0 < (index := name.find_keyword(*_SCOPE_KEYWORDS)) < len(name):
        # After `where`, the operator that was found belongs to the condition.
        correction = f"{metric[:index]} {predicate} {limit} {metric[index:]} {scope}"
        summary = "The scope comes after the limit."
        raise CheckSyntaxError(summary, "scope_before_limit", None if metric.has_keyword("where") else correction)
    if predicate.has_kind("regress"):
        index = scope.find_keyword("by")
        if _is_margin_clause(scope[index:]):
            correction = f"{metric} {predicate} {scope[index:]} {scope[:index]}"
            raise CheckSyntaxError("The scope comes after the margin.", "scope_before_limit", correction)
        if _is_margin_clause(limit):
            limit = limit[len(_MARGIN_WORDS) :]
    has_comparison = limit.has_kind("operator", "regress")
    if limit.has_keyword(*_SCOPE_SYNONYMS) and (match := _SYNONYM_SCOPE.fullmatch(str(limit))):
        correction = limit.substitute(f"{match[1]} {'where' if has_comparison else 'per'} {match[2]}")
        raise CheckSyntaxError("A scope starts with per, anywhere or where.", "invalid_scope_keyword", correction)
    if has_comparison:
        summary = "This contains more than one comparison. Give each check its own line, starting with `- `."
        raise CheckSyntaxError(summary, "multiple_comparisons")
    starts_with_number = str(predicate) in OPERATORS and re.fullmatch(r"[\d.,%_+-]+", str(metric))
    if starts_with_number and registry.find_metric(str(limit).partition("(")[0], source_path):
        correction = f"{limit} {MIRRORED_OPERATORS[OPERATORS[str(predicate)]]} {metric} {scope}"
        raise CheckSyntaxError("The metric comes first.", "limit_before_metric", correction)


def _is_margin_clause(span: TokenSpan) -> bool:
    return [token.text.casefold() for token in span[:3].tokens] == _MARGIN_WORDS


def _parse_margin(clause: TokenSpan, definition: MetricDefinition) -> Amount:
    """Parse `by more than X`."""
    if not _is_margin_clause(clause):
        match = _INCOMPLETE_MARGIN.fullmatch(str(clause))
        raise CheckSyntaxError(
            f"Only a margin, as in `by more than 2%`, or a scope may follow `does not regress`, got {str(clause)!r}.",
            "unexpected_limit",
            clause.substitute(f"by more than {match[1]}") if match else None,
        )
    amount = clause[len(_MARGIN_WORDS) :]
    if not amount:
        raise CheckSyntaxError("The margin after `by more than` is missing.", "missing_limit")
    with amount.expand_correction():
        margin = parse_amount(str(amount))
        validate_margin(definition, margin)
    return margin
