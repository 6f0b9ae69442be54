"""The classification metrics that measure how scores rank the rows, or the classes of a row."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from ..data.arrays import Array
from ..data.scores import get_class_score
from ..data.target import ScoreLayout
from ..reasons import Reason
from .classification import CLASS_PARAMETER, build_multilabel_average_error, define_classification_metric, select_class
from .definition import (
    Argument,
    GroupedRowFormula,
    GroupedValues,
    MomentFormula,
    MomentSource,
    Parameter,
    Unit,
    make_fraction_parameter,
    make_integer_parameter,
)
from .delong import compute_delong_errors
from .groups import average_groups, reduce_groups
from .scores import IS_NOT_PROBABILITY, TRUE_CLASS_SCORE, compute_group_threshold_counts
from .terms import MetricInput, Term

_ROUNDING_TOLERANCE = 1e-12


def _select_curve_class(rows: MetricInput, arguments: Mapping[str, Argument], is_symmetric: bool) -> int | None:
    """Return the index of the class whose curve is measured, or None for an average over the classes.

    A symmetric metric is equal for both of two classes, so it needs no positive class.
    """
    if "class" in arguments:
        return rows.target.classes.get_index(str(arguments["class"]))
    if (average := arguments.get("average")) in ("micro", "samples"):
        raise build_multilabel_average_error(str(average))
    if average:
        return None
    if is_symmetric and rows.target.classes.positive is None:
        return rows.target.positive_index if rows.target.has_two_labels else None
    return select_class(rows.target.classes, {})


def _list_class_indices(rows: MetricInput, selected_class: int | None) -> list[int]:
    return np.flatnonzero(np.bincount(rows.y)).tolist() if selected_class is None else [selected_class]


def _get_grouped_class_score(rows: MetricInput, offsets: Array, class_index: int) -> Array:
    """Return the score that each group's rows would have for `class_index` if they were the whole input."""
    class_score = get_class_score(rows.score, class_index, rows.target.classes.positive)
    if len(offsets) == 2 or rows.score.shape[1:] != (2,) or not rows[IS_NOT_PROBABILITY].any():
        return class_score
    has_logits = np.logical_or.reduceat(rows[IS_NOT_PROBABILITY], offsets[:-1])
    return np.asarray(np.where(np.repeat(has_logits, np.diff(offsets)), class_score, rows.score[:, class_index]))


def _compute_one_vs_rest(
    summarize_curve: Callable[..., Array], is_symmetric: bool, rows: MetricInput, offsets: Array, **arguments: Argument
) -> GroupedValues:
    """Apply `summarize_curve` to the selected class, or average it over the classes that occur in each group."""
    selected_class = _select_curve_class(rows, arguments, is_symmetric and "max_fpr" not in arguments)
    arguments.pop("class", None)
    is_weighted_average = arguments.pop("average", None) == "weighted"

    def compute_values(is_positive: Array, score: Array, weight: Array | None) -> Array:
        return summarize_curve(*compute_group_threshold_counts(is_positive, score, weight), **arguments)

    starts = offsets[:-1]
    totals, total_weights = np.zeros(len(starts)), np.zeros(len(starts))
    undefined_groups = []
    for class_index in _list_class_indices(rows, selected_class):
        is_positive = rows.y == class_index
        has_positives = np.logical_or.reduceat(is_positive, starts)
        has_negatives = ~np.logical_and.reduceat(is_positive, starts)
        is_defined = has_positives & has_negatives
        score = _get_grouped_class_score(rows, offsets, class_index)
        values = reduce_groups(compute_values, offsets, is_positive, score, rows.weight, group_mask=is_defined)
        is_included = has_positives | (selected_class is not None)
        class_weights = average_groups(offsets, is_positive, rows.weight) if is_weighted_average else is_included
        totals += np.where(is_included, values * class_weights, 0)
        total_weights += class_weights
        if not is_defined.all():
            parameters = frozendict(class_label=rows.target.classes.format_label(class_index))
            undefined_groups.append((~has_negatives, Reason("no_other_class", parameters)))
            undefined_groups.append((is_included & ~has_positives, Reason("class_absent", parameters)))
    return GroupedValues(totals / total_weights, undefined_groups)


def _build_curve_formula(summarize_curve: Callable[..., Array], *, is_symmetric: bool = False) -> GroupedRowFormula:
    return GroupedRowFormula(partial(_compute_one_vs_rest, summarize_curve, is_symmetric))


def _compute_partial_auc(true_positives: Array, false_positives: Array, max_fpr: float) -> Array:
    """Return the area up to `max_fpr` with McClish's standardization, under which guessing scores 0.5."""
    recall, fpr = true_positives / true_positives[:, -1:], false_positives / false_positives[:, -1:]
    recall_steps, fractions = np.diff(recall, prepend=0), _compute_step_fractions(fpr, max_fpr)
    mean_heights = recall - recall_steps * (1 - fractions / 2)
    area = (np.diff(fpr, prepend=0) * fractions * mean_heights).sum(axis=1)
    return np.asarray((1 + (area - max_fpr**2 / 2) / (max_fpr - max_fpr**2 / 2)) / 2)


def _compute_step_fractions(totals: Array, cutoff: float) -> Array:
    """Return the fraction of each step of the cumulative `totals` that lies below `cutoff`."""
    steps = np.diff(totals, prepend=0)
    return np.asarray(np.diff(np.minimum(totals, cutoff), prepend=0) / np.where(steps > 0, steps, 1))


def _compute_auc(true_positives: Array, false_positives: Array, max_fpr: float = 1) -> Array:
    if max_fpr < 1:
        return _compute_partial_auc(true_positives, false_positives, max_fpr)
    widths = false_positives[:, 1:] - false_positives[:, :-1]
    doubled_area = false_positives[:, 0] * true_positives[:, 0]
    doubled_area += np.einsum("gi,gi->g", widths, true_positives[:, :-1])
    doubled_area += np.einsum("gi,gi->g", widths, true_positives[:, 1:])
    return np.asarray(doubled_area / (2 * true_positives[:, -1] * false_positives[:, -1]))


def compute_auc_errors(
    rows: MetricInput, baseline: MetricInput | None, offsets: Array, row_clusters: Array | None, **arguments: Argument
) -> tuple[Array, Array] | None:
    if "max_fpr" in arguments or arguments.get("average") == "weighted":
        return None  # DeLong's variance does not apply.
    selected_class = _select_curve_class(rows, arguments, is_symmetric=True)
    models = [rows] if baseline is None else [rows, baseline]
    class_scores = (
        (class_index, [_get_grouped_class_score(model_rows, offsets, class_index) for model_rows in models])
        for class_index in _list_class_indices(rows, selected_class)
    )
    strata = rows.y if selected_class is None else rows.y == selected_class
    return compute_delong_errors(rows, strata, class_scores, offsets, row_clusters)


def _compute_average_precision(true_positives: Array, false_positives: Array) -> Array:
    summands = np.diff(true_positives, prepend=0) * true_positives / (true_positives + false_positives)
    return np.asarray(summands.sum(axis=1) / true_positives[:, -1])


def _compute_recall_at(true_positives: Array, false_positives: Array, precision: float = 0, fpr: float = 1) -> Array:
    is_feasible = true_positives >= precision * (true_positives + false_positives) * (1 - _ROUNDING_TOLERANCE)
    is_feasible &= false_positives <= fpr * false_positives[:, -1:] * (1 + _ROUNDING_TOLERANCE)
    return np.asarray(true_positives.max(axis=1, where=is_feasible, initial=0) / true_positives[:, -1])


def _compute_precision_at(true_positives: Array, false_positives: Array, recall: float) -> Array:
    is_feasible = true_positives >= recall * true_positives[:, -1:] * (1 - _ROUNDING_TOLERANCE)
    return np.asarray((true_positives / (true_positives + false_positives)).max(axis=1, where=is_feasible, initial=0))


def _compute_ks(true_positives: Array, false_positives: Array) -> Array:
    return np.asarray((true_positives / true_positives[:, -1:] - false_positives / false_positives[:, -1:]).max(axis=1))


def _compute_lift(true_positives: Array, false_positives: Array, top: float) -> Array:
    """Rows that tie at the cutoff count by their expected value, so the order of the rows does not matter."""
    selected = true_positives + false_positives
    found = np.diff(true_positives, prepend=0) * _compute_step_fractions(selected / selected[:, -1:], top)
    return np.asarray(found.sum(axis=1) / true_positives[:, -1] / top)


def _is_in_top_k(rows: MetricInput, k: float) -> Array:
    if rows.output.score_layout is ScoreLayout.VECTOR:
        return np.ones(len(rows))
    true_class_score = rows[TRUE_CLASS_SCORE][:, np.newaxis]
    # In a tie, the later class ranks higher, as in scikit-learn.
    is_later_class = np.arange(rows.score.shape[1]) > rows.y[:, np.newaxis]
    ranks_higher = (rows.score > true_class_score) | ((rows.score == true_class_score) & is_later_class)
    return np.asarray(ranks_higher.sum(axis=1) < k, float)


def _has_more_columns_than(rows: MetricInput, k: float) -> Array:
    return np.full(len(rows), float(rows.score[0].size > k))


def _compute_top_k_accuracy(moments: MomentSource, k: float) -> Array:
    has_enough_columns = moments.max(Term(_has_more_columns_than, (k,)))
    reason = Reason("too_few_score_columns", frozendict(k=k))
    return moments.mean(Term(_is_in_top_k, (k,))) * moments.require_nonzero(has_enough_columns, reason)


_define_score_metric = partial(define_classification_metric, required_roles=("y_score",), alternative="accuracy")
_define_curve_metric = partial(_define_score_metric, parameters={"class": CLASS_PARAMETER}, is_expensive=True)
_FRACTION_PARAMETER = make_fraction_parameter(None)
_CUTOFF_PARAMETER = Parameter(None, lambda value: 0 < value <= 1, "a number above 0 and at most 1")
_AVERAGE_PARAMETER = Parameter(
    None, ("macro", "weighted", "micro", "samples").__contains__, "macro, weighted, micro or samples", str
)
_SELECTION_PARAMETERS = frozendict({"class": CLASS_PARAMETER, "average": _AVERAGE_PARAMETER})
AUC_FORMULA = _build_curve_formula(_compute_auc, is_symmetric=True)._replace(standard_error=compute_auc_errors)

METRICS = (
    _define_curve_metric(
        name="roc_auc",
        aliases=("roc_auc_score", "auc", "auroc"),
        parameters={**_SELECTION_PARAMETERS, "max_fpr": _CUTOFF_PARAMETER},
        exclusive_parameters=tuple(_SELECTION_PARAMETERS),
        formula=AUC_FORMULA,
    ),
    _define_curve_metric(
        name="average_precision",
        aliases=("average_precision_score", "pr_auc", "auprc"),
        parameters=_SELECTION_PARAMETERS,
        exclusive_parameters=tuple(_SELECTION_PARAMETERS),
        formula=_build_curve_formula(_compute_average_precision),
    ),
    _define_curve_metric(
        name="ks",
        aliases=("ks_statistic", "kolmogorov_smirnov"),
        formula=_build_curve_formula(_compute_ks, is_symmetric=True),
        is_summarized=False,
    ),
    _define_curve_metric(
        name="lift",
        unit=Unit.UNITLESS,
        range=(0, math.inf),
        parameters={"top": _CUTOFF_PARAMETER._replace(default=0.1), "class": CLASS_PARAMETER},
        formula=_build_curve_formula(_compute_lift),
        is_summarized=False,
    ),
    _define_curve_metric(
        name="recall_at",
        parameters={"precision": _FRACTION_PARAMETER, "fpr": _FRACTION_PARAMETER, "class": CLASS_PARAMETER},
        exclusive_parameters=("precision", "fpr"),
        required_parameters=(("precision", "fpr"),),
        formula=_build_curve_formula(_compute_recall_at),
    ),
    _define_curve_metric(
        name="precision_at",
        parameters={"recall": _FRACTION_PARAMETER, "class": CLASS_PARAMETER},
        required_parameters=(("recall",),),
        formula=_build_curve_formula(_compute_precision_at),
    ),
    _define_score_metric(
        name="top_k_accuracy",
        aliases=("top_k_accuracy_score",),
        parameters={"k": make_integer_parameter(2, 100_000)},
        formula=MomentFormula(_compute_top_k_accuracy),
    ),
)
