"""Formatting of findings: template expansion, and the evidence from a counterfactual."""

import math
from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any, override

from ...config.checks import Check, Scope, quote_literal
from ...diagnostics.findings import CheckCounterfactual, Counterfactual, Finding
from ...formatting import (
    count_distinguishing_digits,
    format_count,
    format_list,
    format_literal,
    format_number,
    format_percent,
    format_value,
)
from ...reasons import Reason
from ...results import Cause
from . import templates

_MAX_LISTED_CHECK_COUNT = 3
_MAX_LISTED_CLASS_COUNT = 4
_MAX_VALUE_DIGITS = 8
_MAX_PERCENTAGE_FACTOR = 1.5  # A smaller unit factor is written as a percentage.
_STATUS_VERBS = frozendict(failed="fail", warned="warn", error="be an error")


def _format_estimate(value: float, digits: int = 3) -> str:
    """Round to `digits` significant digits, except that a value just below 1 stays distinct from 1."""
    return format_value(value if 0.99 < value < 1 else float(f"{value:.{digits}g}"), False, digits)


def _quote_label(label: str) -> str:
    """Quote a class label of several words, which would otherwise merge with the sentence."""
    return f'"{label}"' if " " in label else label


_FORMATTERS_BY_SPEC: Mapping[str, Callable[[Any], str]] = {
    "number": format_number,
    "literal": format_literal,
    "estimate": _format_estimate,
    "coarse": lambda value: _format_estimate(value, 2),
    "percent": format_percent,
    "precise_percent": lambda fraction: format_percent(fraction, digits=3),
    "capped_percent": lambda fraction: "over 99%" if fraction > 0.99 else f"about {format_percent(fraction)}",
    "portion": lambda fraction: "all" if fraction > 0.995 else f"about {format_percent(fraction)}",
    "rows": lambda count: format_count(count, "row"),
    "outliers": lambda count: format_count(count, "outlier"),
    "quoted": quote_literal,
    "label": _quote_label,
    "names": lambda names: format_list(map(quote_literal, names), _MAX_LISTED_CLASS_COUNT),
    "alternatives": lambda names: format_list(map(quote_literal, names), conjunction="or"),
    "feature_columns": lambda count: format_count(count, "feature column"),
    "filter": lambda conditions: Scope(conditions).filter_text,
    "inverse": lambda transform: templates.INVERSE_TRANSFORMS[transform],
    "kinds": lambda kinds: format_list([templates.KIND_NAMES[kind] for kind in kinds], len(kinds)),
    "list": lambda names: format_list(map(quote_literal, names), _MAX_LISTED_CLASS_COUNT, len(names)),
    "columns": lambda pairs: format_list(
        (f"column {quote_literal(source)} predicts {quote_literal(target)}" for source, target in pairs),
        _MAX_LISTED_CLASS_COUNT,
        len(pairs),
    ),
    "confusions": lambda pairs: format_list(
        (f"{_quote_label(true)} is predicted as {_quote_label(predicted)}" for predicted, true in pairs),
        _MAX_LISTED_CLASS_COUNT,
    ),
}


class _TemplateFormatter(Formatter):
    @override
    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None:
            return ""
        if isinstance(value, Reason):
            return format_reason(value)
        if isinstance(value, Counterfactual):
            return _format_counterfactual(value)
        if "|" in format_spec:
            if_true, if_false = format_spec.split("|")
            return if_true if value else if_false
        return (
            _FORMATTERS_BY_SPEC[format_spec](value)
            if format_spec in _FORMATTERS_BY_SPEC
            else format(value, format_spec)
        )


def _expand_template(template: str, reason: Reason) -> str:
    parameters = reason.parameters
    if reason.code in ("wrong_units", "convert_units"):
        parameters = {**parameters, **_describe_unit_factor(parameters["factor"], parameters["conversion"])}
    return _TemplateFormatter().vformat(template, (), parameters)


def _describe_unit_factor(factor: float, conversion: float | None) -> dict[str, object]:
    """Return the template fields for predictions that are `factor` times their targets."""
    magnitude = conversion or max(factor, 1 / factor)
    magnitude_text = format_number(conversion) if conversion else _format_estimate(magnitude)
    relative_size = f"{magnitude_text if magnitude >= 10 else _format_estimate(magnitude, 2)} times"
    units = templates.UNITS_BY_CONVERSION.get(conversion or 0)
    return {
        "is_large": factor > 1,
        "magnitude": magnitude_text,
        "relative_size": format_percent(abs(factor - 1)) if magnitude < _MAX_PERCENTAGE_FACTOR else relative_size,
        "conversion_hint": units and f" {magnitude_text} is the factor between {units}.",
    }


def format_reason(reason: Reason) -> str:
    """Return all sentences of a pattern, a repair or an observation."""
    summary = _expand_template(templates.SUMMARIES[reason.code], reason)
    description = _expand_template(templates.DESCRIPTIONS.get(reason.code, ""), reason)
    return f"{summary} {description}" if description else summary


def format_cause(finding: Finding) -> Cause:
    kind, pattern, counterfactual = finding.kind, finding.pattern, finding.counterfactual
    prefix = f"where {Scope(finding.row_filter).filter_text}, " if finding.row_filter else ""
    evidence = [format_reason(finding.evidence)] if finding.evidence else []
    evidence += [_format_counterfactual(counterfactual)] if counterfactual else []
    return Cause(
        kind,
        summary=prefix + _expand_template(templates.SUMMARIES[pattern.code], pattern),
        description=_expand_template(templates.DESCRIPTIONS.get(pattern.code, ""), pattern),
        evidence=" ".join(evidence) or templates.EVIDENCE_WITHOUT_REPAIR[kind],
        hint=_expand_template(templates.HINTS_BY_PATTERN.get(pattern.code, templates.HINTS_BY_KIND[kind]), pattern),
        segment=Scope(finding.segment).filter_text or None,
        feature=finding.feature,
    )


def _format_counterfactual(counterfactual: Counterfactual) -> str:
    """Return a sentence such as "With that offset removed, mae would be 9 and the check would pass."."""
    sample_size = counterfactual.sample_size
    values: dict[str, str] = {}
    for outcome in counterfactual.checks:
        if not math.isnan(outcome.value):
            values.setdefault(_format_metric_name(outcome.check), _format_repaired_value(outcome, sample_size is None))
    phrases = [
        f"{name} {value}" if index else f"{name} would be {value}" for index, (name, value) in enumerate(values.items())
    ]
    text = f"{format_reason(counterfactual.repair)}, "
    if phrases:
        text += format_list(phrases[:_MAX_LISTED_CHECK_COUNT]) + (", and " if len(phrases) > 1 else " and ")
    text += _format_statuses(counterfactual.checks, "would" if sample_size is None else "would probably")
    text += "." if sample_size is None else f" (estimated from a sample of {format_count(sample_size, 'row')})."
    return f"{text} {format_reason(counterfactual.tradeoff)}" if counterfactual.tradeoff else text


def _format_metric_name(check: Check) -> str:
    grouping = f" in the worst {format_list(check.scope.per)}" if check.scope.per else ""
    return check.metric.key + grouping + check.scope.filter_suffix


def _format_repaired_value(outcome: CheckCounterfactual, is_exact: bool) -> str:
    value, is_percent = outcome.value, outcome.check.metric.definition.is_percent
    if not is_exact:
        return f"about {format_percent(value) if is_percent else _format_estimate(value)}"
    digits = count_distinguishing_digits(value, outcome.threshold, is_percent)
    return format_value(value, is_percent, min(digits, _MAX_VALUE_DIGITS))


def _format_statuses(outcomes: Sequence[CheckCounterfactual], modal_verb: str) -> str:
    """List the checks that would pass, would still fail, would start to fail, or are unknown."""
    if all(outcome.status == "passed" for outcome in outcomes):
        subject = {1: "the check", 2: "both checks"}.get(len(outcomes), "all checks")
        return f"{subject} {modal_verb} pass"

    def format_clauses(group: Sequence[CheckCounterfactual], status: str | None, template: str) -> list[str]:
        names = [f"`{outcome.check.text}`" for outcome in group if outcome.status == status]
        return [template.format(format_list(names, _MAX_LISTED_CHECK_COUNT))] if names else []

    violated = [outcome for outcome in outcomes if outcome.is_violated]
    passed = [outcome for outcome in outcomes if outcome.actual_status == "passed"]
    repaired_clauses = format_clauses(violated, "passed", f"{{}} {modal_verb} pass")
    other_clauses: list[str] = []
    for adverb, group in (("still", violated), ("then", passed)):
        for status, verb in _STATUS_VERBS.items():
            other_clauses += format_clauses(group, status, f"{{}} {modal_verb} {adverb} {verb}")
    other_clauses += format_clauses(violated, None, "the outcome of {} is unknown")
    return ", but ".join([*repaired_clauses, ", and ".join(other_clauses)] if other_clauses else repaired_clauses)
