"""The interpretations of the classification metrics that summarize a curve over thresholds."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...formatting import format_number, format_percent
from .context import InterpretationContext, Text


class _CurveClass(NamedTuple):
    """The class that a curve metric measures."""

    preface: str  # A sentence that explains a macro average, or empty.
    name: Text
    prevalence: str


def _describe_curve_class(context: InterpretationContext, selection: Mapping[str, str]) -> _CurveClass:
    target, frequencies = context.target, context.class_frequencies
    if "class" in selection:
        class_index = target.classes.get_index(selection["class"])
    elif "average" not in selection and (target.classes.positive is not None or target.has_two_labels):
        class_index = target.positive_index
    else:
        class_count = int(np.count_nonzero(frequencies))
        is_weighted = selection.get("average") == "weighted"
        preface = (
            f"This is the one-vs-rest average over {class_count:,} classes{', weighted by their size' * is_weighted}. "
        )
        return _CurveClass(
            preface, "the class", format_percent(frequencies @ frequencies if is_weighted else 1 / class_count)
        )
    return _CurveClass("", t"class {context.get_label(class_index)}", format_percent(frequencies[class_index]))


def _interpret_roc_auc(context: InterpretationContext, max_fpr: float = 1, **selection: str) -> Text:
    if max_fpr == 1:
        return _describe_auc(context, context.value, selection)
    curve_class = _describe_curve_class(context, selection)
    return (
        t"{curve_class.preface}This is the area under the ROC curve of {curve_class.name} up to a false positive "
        t"rate of {format_percent(max_fpr, digits=4)}, rescaled so that random guessing scores 0.5."
    )


def _interpret_gini(context: InterpretationContext, **selection: str) -> Text:
    return t"Gini is 2 * AUC - 1. {_describe_auc(context, (1 + context.value) / 2, selection)}"


def _interpret_ks(context: InterpretationContext, **selection: str) -> Text:
    curve_class = _describe_curve_class(context, selection)
    return (
        t"{curve_class.preface}At the best threshold, the recall of {curve_class.name} exceeds the false positive rate "
        t"by {format_number(context.value * 100, 3)} percentage points. Random guessing gets about 0."
    )


def _interpret_lift(context: InterpretationContext, top: float, **selection: str) -> Text:
    curve_class = _describe_curve_class(context, selection)
    top_text = format_percent(top, digits=4)
    return (
        t"{curve_class.preface}The {top_text} of rows with the highest scores hold "
        t"{format_percent(context.value * top, digits=3)} of the rows of {curve_class.name}. "
        t"Random guessing gets {top_text}, a lift of 1."
    )


def _describe_auc(context: InterpretationContext, auc: float, selection: Mapping[str, str]) -> Text:
    curve_class = _describe_curve_class(context, selection)
    chance = "That is worse than the 50% of random guessing." if auc < 0.5 else "Random guessing gets 50%."
    return (
        t"{curve_class.preface}A random row of {curve_class.name} outscores a random other row "
        t"{format_percent(auc, digits=3)} of the time. {chance}"
    )


def _interpret_average_precision(context: InterpretationContext, **selection: str) -> Text:
    curve_class = _describe_curve_class(context, selection)
    return (
        t"{curve_class.preface}With the threshold at each row of {curve_class.name} in turn, precision averages "
        t"{format_percent(context.value, digits=3)}. Random guessing gets {curve_class.prevalence}."
    )


def _interpret_recall_at(
    context: InterpretationContext, precision: float | None = None, fpr: float = 1, **selection: str
) -> Text:
    curve_class = _describe_curve_class(context, selection)
    if precision is None:
        constraint = f"a false positive rate of at most {format_percent(fpr, digits=4)}"
    else:
        constraint = f"a precision of at least {format_percent(precision, digits=4)}"
    if context.value:
        result = f"the best threshold finds {format_percent(context.value, digits=3)} of the rows"
    else:
        result = "no threshold finds any row"
    return t"{curve_class.preface}At {constraint}, {result} of {curve_class.name}."


def _interpret_precision_at(context: InterpretationContext, recall: float, **selection: str) -> Text:
    curve_class = _describe_curve_class(context, selection)
    return (
        t"{curve_class.preface}If {format_percent(recall, digits=4)} of the rows of {curve_class.name} must be found, "
        t"the best threshold has a precision of {format_percent(context.value, digits=3)}. "
        t"Random guessing gets {curve_class.prevalence}."
    )


CURVE_INTERPRETERS: Mapping[str, Callable[..., Text]] = {
    "roc_auc": _interpret_roc_auc,
    "gini": _interpret_gini,
    "ks": _interpret_ks,
    "lift": _interpret_lift,
    "average_precision": _interpret_average_precision,
    "recall_at": _interpret_recall_at,
    "precision_at": _interpret_precision_at,
}
