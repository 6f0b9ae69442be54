"""The classification metrics that measure predicted labels."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.label_encoding import LabelEncoding
from ..data.target import CLASSIFICATION_TASKS
from ..exceptions import ModelQualityError
from ..reasons import Reason
from .definition import (
    ClassCounts,
    CountFormula,
    MetricDefinition,
    Parameter,
    Unit,
    make_positive_parameter,
)

AVERAGES = ("macro", "micro", "weighted", "worst", "samples")
CLASS_PARAMETER = Parameter(None, bool, "a class", str)
_SELECTION_PARAMETERS = frozendict(
    {
        "average": Parameter(None, AVERAGES.__contains__, "macro, micro, weighted, worst or samples", str),
        "class": CLASS_PARAMETER,
    }
)


def select_class(classes: LabelEncoding, selection: Mapping[str, str]) -> int | None:
    """Return the index of the class that a metric measures, or None if it averages over the classes.

    `selection` holds the metric's argument `class` or `average`, if it has one.
    """
    if "class" in selection:
        return classes.get_index(selection["class"])
    if selection.get("average") == "samples":
        raise build_multilabel_average_error("samples")
    if "average" in selection or (classes.positive is None and not classes.is_binary):
        return None
    return classes.require_positive("This metric")


def build_multilabel_average_error(average: str) -> ModelQualityError:
    summary = f"For this metric, average={average} needs `task: multilabel`. Use average=macro or average=weighted."
    return ModelQualityError(summary, code="average_needs_multilabel", average=average)


def require_class(classes: LabelEncoding, selection: Mapping[str, str], metric_name: str) -> int:
    """Return the index of the class that is measured by a metric with no average over the classes."""
    return classes.get_index(selection["class"]) if "class" in selection else classes.require_positive(metric_name)


def _average_class_ratios(
    counts: ClassCounts,
    numerator: Array,
    denominator: Array,
    class_mask: Array,
    reason: Reason,
    selection: Mapping[str, str],
    *,
    is_error_rate: bool = False,
) -> Array:
    """Return the selected class's `numerator / denominator`, or its average over the classes in `class_mask`."""
    class_index = select_class(counts.classes, selection)
    average = selection.get("average", "macro")
    if class_index is not None:
        class_weights = np.broadcast_to(np.arange(numerator.shape[-1]) == class_index, numerator.shape)
    else:
        class_weights = counts.actual_positives if average == "weighted" else class_mask
    if average == "micro":
        # Only a pooled count of negatives can be zero.
        pooled_numerator, pooled_denominator = (numerator * class_mask).sum(-1), (denominator * class_mask).sum(-1)
        return counts.divide(pooled_numerator, pooled_denominator, Reason("single_true_class"))
    # An infinite denominator keeps a class without weight from making the average undefined.
    ratios = counts.divide(numerator, np.where(class_weights > 0, denominator, np.inf), reason)
    if average == "worst" and is_error_rate:
        return np.asarray(ratios.max(-1))
    if average == "worst":
        return np.asarray(np.where(class_weights > 0, ratios, np.inf).min(-1))
    return np.asarray((ratios * class_weights).sum(-1) / class_weights.sum(-1))


def find_occurring_classes(counts: ClassCounts) -> Array:
    """Return a mask of the classes that occur in each segment's targets or predictions."""
    return counts.actual_positives + counts.predicted_positives > 0


def _find_occurring_targets(counts: ClassCounts) -> Array:
    """A label that is only predicted has a specificity and an NPV near 1, which would raise their averages."""
    is_target = np.array([name not in counts.classes.non_targets for name in counts.classes.names])
    return np.asarray(find_occurring_classes(counts) & is_target)


def _compute_accuracy(counts: ClassCounts) -> Array:
    return counts.divide(counts.true_positives.sum(-1), counts.actual_positives.sum(-1), Reason("no_rows"))


def _compute_precision(counts: ClassCounts, **selection: str) -> Array:
    class_mask, reason = find_occurring_classes(counts), Reason("class_never_predicted")
    numerator, denominator = counts.true_positives, counts.predicted_positives
    return _average_class_ratios(counts, numerator, denominator, class_mask, reason, selection)


def _compute_recall(counts: ClassCounts, **selection: str) -> Array:
    class_mask, reason = counts.actual_positives > 0, Reason("class_absent")
    return _average_class_ratios(counts, counts.true_positives, counts.actual_positives, class_mask, reason, selection)


def _compute_fnr(counts: ClassCounts, **selection: str) -> Array:
    positives, reason = counts.actual_positives, Reason("class_absent")
    false_negatives = positives - counts.true_positives
    return _average_class_ratios(
        counts, false_negatives, positives, positives > 0, reason, selection, is_error_rate=True
    )


def _compute_rate_of_negatives(counts: ClassCounts, *, is_error_rate: bool, **selection: str) -> Array:
    """Return the false positive rate if `is_error_rate`, and otherwise the specificity."""
    negatives = counts.actual_positives.sum(-1, keepdims=True) - counts.actual_positives
    false_positives = counts.predicted_positives - counts.true_positives
    numerator, reason = false_positives if is_error_rate else negatives - false_positives, Reason("no_other_class")
    class_mask = _find_occurring_targets(counts)
    return _average_class_ratios(
        counts, numerator, negatives, class_mask, reason, selection, is_error_rate=is_error_rate
    )


def _compute_npv(counts: ClassCounts, **selection: str) -> Array:
    predicted_negatives = counts.predicted_positives.sum(-1, keepdims=True) - counts.predicted_positives
    true_negatives = predicted_negatives - (counts.actual_positives - counts.true_positives)
    class_mask, reason = _find_occurring_targets(counts), Reason("class_always_predicted")
    return _average_class_ratios(counts, true_negatives, predicted_negatives, class_mask, reason, selection)


def _compute_jaccard(counts: ClassCounts, **selection: str) -> Array:
    union = counts.actual_positives + counts.predicted_positives - counts.true_positives
    class_mask, reason = find_occurring_classes(counts), Reason("class_absent_and_never_predicted")
    return _average_class_ratios(counts, counts.true_positives, union, class_mask, reason, selection)


def _compute_hamming_loss(counts: ClassCounts) -> Array:
    errors = (counts.actual_positives - counts.true_positives).sum(-1)
    return counts.divide(errors, counts.actual_positives.sum(-1), Reason("no_rows"))


def _compute_selection_rate(counts: ClassCounts, **selection: str) -> Array:
    selected = counts.predicted_positives[:, require_class(counts.classes, selection, "selection_rate")]
    return counts.divide(selected, counts.actual_positives.sum(-1), Reason("no_rows"))


def _compute_fbeta(counts: ClassCounts, beta: float = 1, **selection: str) -> Array:
    precision_weight = 1 / (1 + beta * beta)
    denominator = (1 - precision_weight) * counts.actual_positives + precision_weight * counts.predicted_positives
    class_mask, reason = find_occurring_classes(counts), Reason("class_absent_and_never_predicted")
    return _average_class_ratios(counts, counts.true_positives, denominator, class_mask, reason, selection)


define_classification_metric = partial(
    MetricDefinition, tasks=CLASSIFICATION_TASKS, better="higher", unit=Unit.PROPORTION, range=(0, 1)
)
_define_per_class_metric = partial(
    define_classification_metric,
    parameters=_SELECTION_PARAMETERS,
    exclusive_parameters=tuple(_SELECTION_PARAMETERS),
    alternative="accuracy",
)

METRICS = (
    define_classification_metric(
        name="accuracy", aliases=("accuracy_score", "acc"), formula=CountFormula(_compute_accuracy)
    ),
    define_classification_metric(
        name="balanced_accuracy",
        aliases=("balanced_accuracy_score",),
        formula=CountFormula(partial(_compute_recall, average="macro")),
        interval_needs_minority_rows=True,
    ),
    _define_per_class_metric(
        name="precision", aliases=("precision_score", "ppv"), formula=CountFormula(_compute_precision), alternative="f1"
    ),
    _define_per_class_metric(
        name="recall", aliases=("recall_score", "sensitivity", "tpr"), formula=CountFormula(_compute_recall)
    ),
    _define_per_class_metric(
        name="specificity",
        aliases=("tnr",),
        formula=CountFormula(partial(_compute_rate_of_negatives, is_error_rate=False)),
    ),
    _define_per_class_metric(name="f1", aliases=("f1_score",), formula=CountFormula(_compute_fbeta)),
    _define_per_class_metric(
        name="fbeta",
        aliases=("fbeta_score",),
        parameters={"beta": make_positive_parameter(1), **_SELECTION_PARAMETERS},
        formula=CountFormula(_compute_fbeta),
    ),
    _define_per_class_metric(
        name="fpr",
        aliases=("false_positive_rate",),
        better="lower",
        formula=CountFormula(partial(_compute_rate_of_negatives, is_error_rate=True)),
        is_summarized=False,
    ),
    _define_per_class_metric(
        name="fnr",
        aliases=("false_negative_rate",),
        better="lower",
        formula=CountFormula(_compute_fnr),
        is_summarized=False,
    ),
    _define_per_class_metric(
        name="npv", aliases=("negative_predictive_value",), formula=CountFormula(_compute_npv), is_summarized=False
    ),
    _define_per_class_metric(
        name="jaccard", aliases=("jaccard_score", "iou"), formula=CountFormula(_compute_jaccard), is_summarized=False
    ),
    define_classification_metric(
        name="hamming_loss", better="lower", formula=CountFormula(_compute_hamming_loss), is_summarized=False
    ),
    define_classification_metric(
        name="selection_rate",
        aliases=("detection_prevalence",),
        better="neither",
        parameters={"class": CLASS_PARAMETER},
        formula=CountFormula(_compute_selection_rate),
        has_dummy=False,
        is_summarized=False,
    ),
)
