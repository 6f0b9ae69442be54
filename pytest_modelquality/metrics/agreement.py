"""The classification metrics that correct the agreement of predicted and true labels for chance."""

from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.label_encoding import LabelEncoding
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..reasons import Reason
from .classification import define_classification_metric
from .definition import ClassCounts, CountFormula, MomentFormula, Parameter, Unit

_POWERS_BY_WEIGHTS = frozendict(linear=1, quadratic=2)


def _normalize_counts(class_counts: Array) -> Array:
    return np.asarray(class_counts / class_counts.sum(-1, keepdims=True))


def _compute_chance_disagreement(first_counts: Array, second_counts: Array) -> Array:
    """Return the probability that independent draws from two class distributions differ."""
    return np.asarray((_normalize_counts(first_counts) * (1 - _normalize_counts(second_counts))).sum(-1))


def _compute_excess_agreement(counts: ClassCounts) -> Array:
    """Return the accuracy minus the accuracy that is expected by chance."""
    # Subtracting per class gives a constant prediction exactly 0, so that rounding cannot pass it on `> 0`.
    expected_true_positives = counts.actual_positives * _normalize_counts(counts.predicted_positives)
    return np.asarray((counts.true_positives - expected_true_positives).sum(-1) / counts.actual_positives.sum(-1))


def _compute_mcc(counts: ClassCounts) -> Array:
    target_variance = _compute_chance_disagreement(counts.actual_positives, counts.actual_positives)
    prediction_variance = _compute_chance_disagreement(counts.predicted_positives, counts.predicted_positives)
    denominator = np.sqrt(target_variance * prediction_variance)
    return counts.divide(_compute_excess_agreement(counts), denominator, Reason("single_true_or_predicted_class"))


def _rank_classes(classes: LabelEncoding) -> Array:
    """Return each class's rank on an ordinal scale: by value for numbers, and for text in the order of `classes`."""
    if not any(name is None or isinstance(name, str) for name in classes.names):
        return np.argsort(np.argsort(np.array(classes.names)))
    if len(classes.names) > 2 and not classes.is_declared:
        raise ModelQualityError(
            f"cohen_kappa with `weights` needs the order of the classes {format_list(classes.names)}. "
            "List them from lowest to highest in `classes`.",
            code="class_order_required",
            class_labels=classes.format_labels(),
        )
    return np.arange(len(classes.names))


def _compute_weighted_kappa(counts: ClassCounts, power: int) -> Array:
    """Return kappa with the distance between two classes' ranks, to the given `power`, as the cost of an error."""
    ranks = _rank_classes(counts.classes)
    actual, predicted = (
        _normalize_counts(side)[:, np.argsort(ranks)] for side in (counts.actual_positives, counts.predicted_positives)
    )
    if power == 1:  # The expected number of class boundaries that lie between two independent draws.
        actual_above, predicted_above = (side[:, ::-1].cumsum(-1)[:, -2::-1] for side in (actual, predicted))
        chance_cost = (actual.cumsum(-1)[:, :-1] * predicted_above + predicted.cumsum(-1)[:, :-1] * actual_above).sum(
            -1
        )
    else:
        offsets = np.arange(len(ranks)) - (actual @ np.arange(len(ranks)))[:, np.newaxis]  # From the mean true rank.
        chance_cost = ((actual + predicted) * offsets**2).sum(-1)
    costs = counts.sum_costs(lambda true, predicted: np.abs(ranks[true] - ranks[predicted]) ** power)
    kappa = 1 - counts.divide(
        costs / counts.actual_positives.sum(-1), chance_cost, Reason("single_true_and_predicted_class")
    )
    return np.asarray(kappa * (np.count_nonzero(predicted, axis=-1) > 1) + 0.0)  # Exactly 0 for a constant prediction.


def _compute_kappa(counts: ClassCounts, weights: str | None = None) -> Array:
    if weights:
        return _compute_weighted_kappa(counts, _POWERS_BY_WEIGHTS[weights])
    denominator = _compute_chance_disagreement(counts.actual_positives, counts.predicted_positives)
    return counts.divide(_compute_excess_agreement(counts), denominator, Reason("single_true_and_predicted_class"))


_define_agreement_metric = partial(
    define_classification_metric, unit=Unit.CORRELATION, range=(-1, 1), alternative="accuracy"
)

METRICS = (
    _define_agreement_metric(
        name="mcc",
        aliases=("matthews_corrcoef", "matthews_correlation"),
        formula=CountFormula(_compute_mcc),
        dummy=MomentFormula(lambda _: np.zeros(1)),  # Undefined for a constant prediction, but 0 is the chance level.
    ),
    _define_agreement_metric(
        name="cohen_kappa",
        aliases=("cohen_kappa_score", "kappa", "cohens_kappa"),
        parameters={"weights": Parameter(None, _POWERS_BY_WEIGHTS.__contains__, "linear or quadratic", str)},
        formula=CountFormula(_compute_kappa),
    ),
)
