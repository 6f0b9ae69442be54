"""Parse a metric's name and arguments, such as `quantile_loss(q=0.9)`."""

import re
from functools import partial
from pathlib import Path

from ..formatting import correct_typo, format_list, suggest_names
from ..metrics import registry
from ..metrics.classification import AVERAGES
from ..metrics.definition import Argument, BoundMetric, MetricDefinition, Parameter
from .checks import CheckSyntaxError
from .numbers import parse_amount
from .tokenizer import TokenSpan, unquote_literal
lazy from . import reduction_parser

_MAX_ACRONYM_LENGTH = 5  # Acronyms that differ by one letter are different metrics: rmsse and rmsle.
_MAX_LISTED_METRICS = 120
_CUTOFF_ARGUMENT = re.compile(r"\(\s*k\s*=", re.IGNORECASE)
_NUMERIC_ARGUMENT = re.compile(r"[+-]?[\d.][\d.,_e+-]*%?")


def parse_metric(text: str, source_path: Path) -> BoundMetric:
    """Parse `text`. Of several users' metrics with one name, the one defined nearest to `source_path` is taken."""
    return parse_metric_span(TokenSpan.from_text(text), source_path)


def parse_metric_span(span: TokenSpan, source_path: Path) -> BoundMetric:
    name_span = span[: span.find(lambda token: token.text == "(")]
    if "@" in str(name_span):
        return _parse_cutoff_spelling(span, name_span, source_path)
    definition = registry.find_metric(str(name_span), source_path)
    if definition is None or not definition.is_builtin:
        reduction = reduction_parser.find_reduction_name(str(name_span))
        if reduction and (definition is None or reduction_parser.starts_with_metric(span)):
            parse_inner = partial(parse_metric_span, source_path=source_path)
            return reduction_parser.parse_reduction(reduction, span, parse_inner)
    if definition is None:
        raise _build_unknown_metric_error(name_span, source_path)
    if definition.is_builtin and _CUTOFF_ARGUMENT.match(str(span[len(name_span) :])):
        definition = registry.find_ranking_metric(definition.name) or definition
    if len(name_span) < len(span) and span.tokens[-1].text != ")":
        raise CheckSyntaxError(f"The parameters of {definition.name} must end with `)`.", "unclosed_parenthesis")
    arguments: dict[str, Argument] = {}
    # A comma before a digit is a decimal separator.
    argument_list = span[len(name_span) + 1 : -1]
    for argument in argument_list.split(lambda token: token.text == "," and not span.source[token.end].isdigit()):
        if argument:
            name, value = _parse_argument(definition, argument)
            if name in arguments:
                raise CheckSyntaxError(f"The parameter {name} is given twice.", "duplicate_parameter")
            arguments[name] = value
    _validate_argument_names(definition, list(arguments))
    non_default = ((name, value) for name, value in arguments.items() if value != definition.parameters[name].default)
    return BoundMetric(definition, tuple(sorted(non_default)))


def _parse_cutoff_spelling(span: TokenSpan, name_span: TokenSpan, source_path: Path) -> BoundMetric:
    """Parse `ndcg@10` as `ndcg(k=10)`."""
    name, _, cutoff = (part.strip() for part in str(name_span).partition("@"))
    other_arguments = str(span[len(name_span) + 1 :])
    text = f"{name}(k={cutoff}{f', {other_arguments}' if other_arguments else ')'}"
    if not (name and cutoff.isdecimal()):
        raise CheckSyntaxError("A cutoff is a whole number after a metric's name, as in ndcg@10.", "invalid_cutoff")
    with span.expand_correction():
        return parse_metric(text, source_path)


def _build_unknown_metric_error(span: TokenSpan, source_path: Path) -> CheckSyntaxError:
    name = str(span)
    if name.startswith("neg_") and (negated := registry.find_metric(name.removeprefix("neg_"), source_path)):
        summary = f"Metrics are not negated here. Use {negated.name} with <= and a positive limit."
        return CheckSyntaxError(summary, "negated_metric", metric=negated.name)
    stem, _, average = name.casefold().rpartition("_")
    if average in AVERAGES and (base := registry.find_builtin(stem)) and "average" in base.parameters:
        correction = span.substitute(f"{base.name}(average={average})")
        return CheckSyntaxError("An average is written as a parameter.", "average_in_name", correction)
    canonical_names = {registry.normalize_name(alias): target for alias, target in registry.list_spellings().items()}
    canonical_names |= reduction_parser.NAMES_BY_NORMALIZED_NAME
    if corrected := correct_typo(registry.normalize_name(name), canonical_names, _MAX_ACRONYM_LENGTH + 1):
        summary = f"There is no metric {name!r}. Did you mean {canonical_names[corrected]}?"
        return CheckSyntaxError(summary, "unknown_metric", span.substitute(canonical_names[corrected]))
    known_names = format_list(dict.fromkeys(canonical_names.values()), _MAX_LISTED_METRICS)
    return CheckSyntaxError(f"There is no metric {name!r}. The metrics are {known_names}.", "unknown_metric")


def _validate_argument_names(definition: MetricDefinition, names: list[str]) -> None:
    if len(conflicting := [name for name in definition.exclusive_parameters if name in names]) > 1:
        summary = f"{definition.name} takes {format_list(conflicting, conjunction='or')}, not both."
        raise CheckSyntaxError(summary, "conflicting_parameters", names=conflicting)
    for alternatives in definition.required_parameters:
        if set(alternatives).isdisjoint(names):
            example = f"{definition.name}({', '.join(f'{name}=...' for name in (*names, alternatives[0]))})"
            summary = (
                f"{definition.name} needs the parameter {format_list(alternatives, conjunction='or')}, as in {example}."
            )
            raise CheckSyntaxError(summary, "missing_parameter", names=list(alternatives))


def _parse_argument(definition: MetricDefinition, span: TokenSpan) -> tuple[str, Argument]:
    written_name, equals_sign, text = (part.strip() for part in str(span).partition("="))
    names = list(definition.parameters)
    if not names:
        summary = f"{definition.name} takes no parameters. Remove the parentheses."
        raise CheckSyntaxError(summary, "unexpected_parameters")
    if not equals_sign:
        is_evident = names[0] != "class" and all(len(group) == 1 for group in definition.required_parameters)
        correction = span.substitute(f"{names[0]}={span}") if is_evident else None
        raise CheckSyntaxError("Parameters are written as name=value.", "positional_argument", correction)
    name = written_name if written_name in names else written_name.casefold()
    if name not in names:
        corrected = correct_typo(written_name, names)
        hint = suggest_names(written_name, names, "parameters")
        summary = f"{definition.name} has no parameter {written_name!r}. {hint}"
        raise CheckSyntaxError(summary, "unknown_parameter", corrected and span.substitute(f"{corrected}={text}"))
    parameter = definition.parameters[name]
    with span.expand_correction(f"{name}="):
        value = _convert_argument(parameter, text.casefold() if name == "average" and definition.is_builtin else text)
        if not parameter.accepts(value):
            is_percent = isinstance(value, float) and value > 1 and parameter.accepts(value / 100)
            summary = f"{name} must be {parameter.description}, got {text!r}."
            raise CheckSyntaxError(summary, "invalid_argument", f"{text}%" if is_percent else None, name=name)
    return name, value


def _convert_argument(parameter: Parameter, text: str) -> Argument:
    """Convert `text` to the parameter's type or, if it has none, to the type that the text suggests."""
    if parameter.kind is float or (parameter.kind is None and _NUMERIC_ARGUMENT.fullmatch(text)):
        return parse_amount(text).value
    if parameter.kind is None and text.casefold() in ("true", "false"):
        return text.casefold() == "true"
    return unquote_literal(text)
