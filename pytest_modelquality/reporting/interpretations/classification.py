"""The interpretations of the classification metrics.

Text that names a class is a template string with a `ClassLabel` in it. An f-string would hide the label from
redaction.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from ...data.arrays import Array
from ...formatting import format_number, format_percent, format_value
from ...metrics.classification import find_occurring_classes, require_class, select_class
from ...metrics.definition import ClassCounts
from ...metrics.probabilities import MAX_LOG_LOSS
from .context import ZERO_PROBABILITY_RATE, InterpretationContext, Text, describe_correlation
from .curves import CURVE_INTERPRETERS
from .regression import interpret_d2

_AVERAGE_DESCRIPTIONS = frozendict(
    macro="This is the unweighted average over {} classes.",
    weighted="This is the average over {} classes, weighted by their size.",
    micro="This pools the rows of {} classes.",
    worst="This is the worst of {} classes.",
)


def _format_count_of(context: InterpretationContext, count: float, total: float) -> str:
    """Return "31 of the 120". Weighted counts are not numbers of rows, so they are given as a percentage."""
    if context.counts.is_weighted:  # So are means over runs.
        suffix = " (by weight)" if context.is_weighted else ""
        return f"{format_percent(max(count, 0) / total, digits=3)}{suffix} of the"
    return f"{format_number(count)} of the {format_number(total)}"


def _interpret_accuracy(context: InterpretationContext) -> Text:
    frequencies, counts = context.class_frequencies, context.counts
    majority_index = int(frequencies.argmax())
    dummy_accuracy = frequencies[majority_index]
    conjunction = ", but" if 1 - context.value > (1 - dummy_accuracy) * 0.7 else ";"
    correct_count = _format_count_of(context, counts.true_positives.sum(), counts.actual_positives.sum())
    return (
        t"The model is correct on {correct_count} rows{conjunction} always predicting "
        t"{context.get_label(majority_index)} scores {format_value(dummy_accuracy, False, 3)}."
    )


def _describe_recall(context: InterpretationContext, class_index: int) -> Text:
    label = context.get_label(class_index)
    if not (positives := context.counts.actual_positives[0, class_index]):
        return t"has no {label} rows to find"
    false_negatives = positives - context.counts.true_positives[0, class_index]
    return t"misses {_format_count_of(context, false_negatives, positives)} {label} rows"


def _describe_precision(context: InterpretationContext, class_index: int) -> Text:
    label = context.get_label(class_index)
    if not (predicted_positives := context.counts.predicted_positives[0, class_index]):
        return t"never predicts {label}"
    false_positives = predicted_positives - context.counts.true_positives[0, class_index]
    return t"is wrong about {_format_count_of(context, false_positives, predicted_positives)} rows predicted as {label}"


def _describe_specificity(context: InterpretationContext, class_index: int) -> Text:
    label, counts = context.get_label(class_index), context.counts
    negatives = np.delete(counts.actual_positives[0], class_index).sum()
    false_positives = counts.predicted_positives[0, class_index] - counts.true_positives[0, class_index]
    return t"wrongly predicts {label} for {_format_count_of(context, false_positives, negatives)} other rows"


def _describe_npv(context: InterpretationContext, class_index: int) -> Text:
    label, counts = context.get_label(class_index), context.counts
    predicted_negatives = np.delete(counts.predicted_positives[0], class_index).sum()
    false_negatives = counts.actual_positives[0, class_index] - counts.true_positives[0, class_index]
    error_count = _format_count_of(context, false_negatives, predicted_negatives)
    return t"is wrong about {error_count} rows that it does not predict as {label}"


def _describe_f_score(context: InterpretationContext, class_index: int) -> Text:
    return t"{_describe_recall(context, class_index)} and {_describe_precision(context, class_index)}"


def _interpret_per_class(
    describe_class: Callable[[InterpretationContext, int], Text],
    score_classes: Callable[[ClassCounts], Array],
    context: InterpretationContext,
    **selection: str,
) -> Text:
    """Describe the selected class or, for an average, the class for which `score_classes` is lowest."""
    class_index, subject = select_class(context.target.classes, selection), "The model"
    if class_index is None:
        with np.errstate(all="ignore"):
            scores = score_classes(context.counts)[0]
        class_indices = np.flatnonzero(find_occurring_classes(context.counts)[0] & np.isfinite(scores))
        class_index = int(class_indices[scores[class_indices].argmin()])
        if len(class_indices) > 1:
            description = _AVERAGE_DESCRIPTIONS[selection.get("average", "macro")].format(len(class_indices))
            subject = f"{description} In the weakest, the model"
    return t"{subject} {describe_class(context, class_index)}."


_interpret_recall = partial(
    _interpret_per_class, _describe_recall, lambda counts: counts.true_positives / counts.actual_positives
)
_interpret_precision = partial(
    _interpret_per_class, _describe_precision, lambda counts: counts.true_positives / counts.predicted_positives
)
_interpret_specificity = partial(
    _interpret_per_class,
    _describe_specificity,
    lambda counts: (
        (counts.true_positives - counts.predicted_positives) / (counts.actual_positives.sum() - counts.actual_positives)
    ),
)
_interpret_npv = partial(
    _interpret_per_class,
    _describe_npv,
    lambda counts: (
        (counts.true_positives - counts.actual_positives)
        / (counts.predicted_positives.sum() - counts.predicted_positives)
    ),
)
_interpret_f1 = partial(
    _interpret_per_class,
    _describe_f_score,
    lambda counts: counts.true_positives / (counts.actual_positives + counts.predicted_positives),
)


def _interpret_fbeta(context: InterpretationContext, beta: float, **selection: str) -> Text:
    text = _interpret_f1(context, **selection)
    if beta == 1:
        return text
    return t"{text} With beta={format_number(beta)}, false {'negatives' if beta > 1 else 'positives'} count for more."


def _interpret_hamming_loss(context: InterpretationContext) -> Text:
    total = context.counts.actual_positives.sum()
    return (
        f"The model is wrong on {_format_count_of(context, total - context.counts.true_positives.sum(), total)} rows."
    )


def _interpret_selection_rate(context: InterpretationContext, **selection: str) -> Text:
    class_index, counts = require_class(context.target.classes, selection, "selection_rate"), context.counts
    selected = _format_count_of(context, counts.predicted_positives[0, class_index], counts.actual_positives.sum())
    prevalence = format_percent(context.class_frequencies[class_index], digits=3)
    return t"The model predicts {context.get_label(class_index)} for {selected} rows; {prevalence} are of that class."


def _interpret_mcc(context: InterpretationContext) -> Text:
    return (
        f"A {describe_correlation(context.value)} correlation between the predicted and the true classes. "
        "1 is perfect, and 0 is no better than random guessing, however rare a class is."
    )


def _interpret_kappa(context: InterpretationContext, weights: str | None = None) -> Text:
    distance = "squared distance" if weights == "quadratic" else "distance"
    suffix = f" An error counts by the {distance} between the two classes." if weights else ""
    if context.value <= 0:
        return f"The model makes no fewer errors than its predictions would in random order.{suffix}"
    return (
        f"The model avoids {format_percent(context.value)} of the errors that its predictions would make "
        f"in random order.{suffix}"
    )


def _interpret_top_k_accuracy(context: InterpretationContext, k: float) -> Text:
    class_counts = np.sort(context.counts.actual_positives[0])
    dummy_accuracy = class_counts[-int(k) :].sum() / class_counts.sum()
    rank = "has the highest score" if k == 1 else f"is among the {k:g} highest scores"
    dummy_classes = "most frequent class" if k == 1 else f"{k:g} most frequent classes"
    return (
        f"The true class {rank} in {format_percent(context.value, digits=3)} of the rows. "
        f"Always predicting the {dummy_classes} gets {format_percent(dummy_accuracy, digits=3)}."
    )


def _interpret_log_loss(context: InterpretationContext) -> Text:
    frequencies = context.class_frequencies
    frequencies = frequencies[frequencies > 0]
    entropy = -(frequencies * np.log(frequencies)).sum()
    text = (
        f"The model typically gives the true class a probability of {format_percent(math.exp(-context.value))}, and "
        "confident errors cost the most. 0 is perfect; always predicting the class frequencies scores "
        f"{format_number(entropy, 3)}."
    )
    if (zero_rate := context.compute(ZERO_PROBABILITY_RATE)) > 0:
        total = context.counts.actual_positives.sum()
        text += (
            f" The true class has probability 0 in {_format_count_of(context, zero_rate * total, total)} rows, "
            f"which alone adds {format_number(MAX_LOG_LOSS * zero_rate, 3)}."
        )
    return text


def _interpret_brier(context: InterpretationContext) -> Text:
    gini_impurity = 1 - (context.class_frequencies**2).sum()
    dummy_value = gini_impurity / 2 if context.target.classes.is_binary else gini_impurity
    return (
        "This is the mean squared error of the predicted probabilities. 0 is perfect; always predicting the class "
        f"frequencies scores {format_number(dummy_value, 3)}."
    )


def _interpret_ece(context: InterpretationContext, **_: float) -> Text:
    return (
        "Of the predictions with a probability of 80%, say, 80% should be correct. On average, the predicted "
        f"probabilities are {format_number(context.value * 100, 2)} percentage points from the observed frequencies."
    )


INTERPRETERS: Mapping[str, Callable[..., Text]] = {
    "accuracy": _interpret_accuracy,
    "balanced_accuracy": partial(_interpret_recall, average="macro"),
    "precision": _interpret_precision,
    "recall": _interpret_recall,
    "specificity": _interpret_specificity,
    "fpr": _interpret_specificity,
    "fnr": _interpret_recall,
    "f1": _interpret_f1,
    "jaccard": _interpret_f1,
    "hamming_loss": _interpret_hamming_loss,
    "selection_rate": _interpret_selection_rate,
    "fbeta": _interpret_fbeta,
    "mcc": _interpret_mcc,
    "cohen_kappa": _interpret_kappa,
    "npv": _interpret_npv,
    "d2_log_loss": partial(interpret_d2, loss="log loss", constant="class frequencies"),
    **CURVE_INTERPRETERS,
    "top_k_accuracy": _interpret_top_k_accuracy,
    "log_loss": _interpret_log_loss,
    "brier": _interpret_brier,
    "ece": _interpret_ece,
}
