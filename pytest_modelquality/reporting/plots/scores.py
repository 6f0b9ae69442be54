"""Plots of a classifier's scores: the ROC, precision-recall and calibration curves, and the score histogram."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.scores import DEFAULT_THRESHOLD, are_probabilities, get_class_score
from ...formatting import format_number
from ...metrics.scores import compute_threshold_counts
from ...results import CauseKind
from ..plot_data import PlotRole, XYPlot
from .context import PlotContext
from .series import assign_quantile_bins, build_axis, build_series, build_xy_plot, clip_magnitude, compute_bin_means

_MAX_CLASS_CURVES = 5
_CURVE_POINT_COUNT = 200
_HISTOGRAM_BIN_COUNT = 25
_ROWS_PER_CALIBRATION_BIN = 30
_ROC_CAUSES = (CauseKind.FLIPPED, CauseKind.SHUFFLED, CauseKind.CONSTANT, CauseKind.LABEL_SWAP)


class _OneVsRest(NamedTuple):
    """One model's scores for one class against all other classes."""

    role: PlotRole
    label: str
    is_class: Array
    score: Array


def iter_score_plots(context: PlotContext) -> Iterator[XYPlot]:
    batch = context.batch
    if batch.candidate.score is None:
        return
    # A curve needs rows both inside and outside its class.
    problems = [problem for problem in _iter_one_vs_rest(context) if 0 < problem.is_class.sum() < len(batch)]
    if problems:
        yield from _iter_threshold_curves(context, problems)
    if are_probabilities(batch.candidate.score):
        yield _build_calibration_plot(context)
    if problems and batch.target.classes.positive is not None:
        yield _build_score_histogram(context, problems[0])


def _iter_model_scores(context: PlotContext) -> Iterator[tuple[PlotRole, str, Array]]:
    """Yield the role, the legend label and the scores of each model that has scores."""
    yield "model", "this model", context.batch.candidate.require_score()
    if (baseline := context.batch.baseline) is not None and baseline.score is not None:
        yield "baseline", "baseline", baseline.score


def _iter_one_vs_rest(context: PlotContext) -> Iterator[_OneVsRest]:
    """Yield the positive class for each model or, if there is none, the most frequent classes for the candidate."""
    y, classes = context.batch.y, context.batch.target.classes
    if (positive := classes.positive) is not None:
        for role, label, score in _iter_model_scores(context):
            yield _OneVsRest(role, label, y == positive, get_class_score(score, positive, positive))
        return
    score = context.batch.candidate.require_score()
    frequent_classes = np.argsort(-np.bincount(y, context.weights), kind="stable")[:_MAX_CLASS_CURVES]
    for index in sorted(frequent_classes.tolist()):
        yield _OneVsRest("class", classes.format_label(index), y == index, get_class_score(score, index, None))


def _iter_threshold_curves(context: PlotContext, problems: list[_OneVsRest]) -> Iterator[XYPlot]:
    """Yield the ROC curve and the precision-recall curve."""
    target, pred, weights = context.batch.target, context.batch.candidate.pred, context.weights
    roc_series = [build_series("line", "reference", "chance", [0, 1], [0, 1])]
    precision_series = []
    for problem in problems:
        true_positives, false_positives = compute_threshold_counts(problem.is_class, problem.score, weights)
        recall, precision = true_positives / true_positives[-1], true_positives / (true_positives + false_positives)
        roc_curve = _downsample_curve(np.r_[0, false_positives / false_positives[-1]], np.r_[0, recall])
        roc_series.append(build_series("line", problem.role, problem.label, *roc_curve))
        precision_curve = _downsample_curve(*_build_precision_steps(recall, precision))
        precision_series.append(build_series("line", problem.role, problem.label, *precision_curve))

    if (positive := target.classes.positive) is not None:
        subject = f"Class “{target.classes.format_label(positive)}” at every threshold"
        is_positive = problems[0].is_class
        prevalence = float(weights @ is_positive)
        precision_series.insert(0, build_series("line", "reference", "chance", [0, 1], [prevalence, prevalence]))
        if pred is not None:
            predicted_weights = weights * (pred == positive)
            true_weight, false_weight = predicted_weights @ is_positive, predicted_weights @ ~is_positive
            role, label = context.get_role(CauseKind.THRESHOLD), "operating point"
            recalls, precisions = [true_weight / prevalence], [true_weight / (true_weight + false_weight)]
            roc_series.append(build_series("diamond", role, label, [false_weight / (1 - prevalence)], recalls))
            precision_series.append(build_series("diamond", role, label, recalls, precisions))
    elif target.class_count > _MAX_CLASS_CURVES:
        subject = f"The most frequent of {target.class_count:,} classes, each against the rest"
    else:
        subject = "Each class against the rest"

    recall_axis = build_axis("recall", 0, 1)
    caption = f"{subject}. The top left is best; a curve under the dashed line is worse than chance."
    x_axis = build_axis("false positive rate", 0, 1)
    yield build_xy_plot(context, "ROC curve", caption, x_axis, recall_axis, roc_series, _ROC_CAUSES)
    caption = f"{subject}. The top right is best."
    y_axis = build_axis("precision", 0, 1)
    yield build_xy_plot(context, "Precision and recall", caption, recall_axis, y_axis, precision_series)


def _build_precision_steps(recall: Array, precision: Array) -> tuple[Array, Array]:
    """Return the step function whose area is the average precision: a precision holds from the previous recall."""
    is_increase = np.diff(recall, prepend=0) > 0
    return np.repeat(np.r_[0, recall[is_increase]], 2)[1:-1], np.repeat(precision[is_increase], 2)


def _downsample_curve(x: Array, y: Array) -> tuple[Array, Array]:
    """Return points at even distances along the curve, and both ends of any segment that spans several of them."""
    distances = np.cumsum(np.abs(np.diff(x, prepend=x[0])) + np.abs(np.diff(y, prepend=y[0])))
    last_index = len(x) - 1
    indices = np.minimum(np.searchsorted(distances, np.linspace(0, distances[-1], _CURVE_POINT_COUNT)), last_index)
    repeated_indices = indices[1:][np.diff(indices) == 0]
    indices = np.unique(np.concatenate([indices, np.maximum(repeated_indices - 1, 0), [last_index]]))
    return x[indices], y[indices]


def _build_calibration_plot(context: PlotContext) -> XYPlot:
    y, positive, weights = context.batch.y, context.batch.target.classes.positive, context.weights
    all_series = [build_series("line", "reference", "calibrated", [0, 1], [0, 1])]
    for role, label, score in _iter_model_scores(context):
        if not are_probabilities(score):
            continue
        if positive is None:
            probabilities, is_observed = score.max(axis=1), score.argmax(axis=1) == y
        else:
            probabilities, is_observed = get_class_score(score, positive, positive), y == positive
        curve = compute_bin_means(_assign_calibration_bins(probabilities, weights), probabilities, is_observed, weights)
        series_role = context.get_role(CauseKind.MISCALIBRATED, role) if role == "model" else role
        all_series.append(build_series("line_with_points", series_role, label, *curve))
    x_axis = build_axis("probability of the top class" if positive is None else "predicted probability", 0, 1)
    y_axis = build_axis("accuracy" if positive is None else "fraction of positives", 0, 1)
    caption = "Rows are binned by score. Under the dashed line, the predicted probability is too high."
    return build_xy_plot(context, "Calibration", caption, x_axis, y_axis, all_series)


def _assign_calibration_bins(probabilities: Array, weights: Array) -> Array:
    # Bins of equal weight would hide the high scores of a rare class, so half of the mass is proportional to the score.
    masses = weights + weights * probabilities / max(float(weights @ probabilities), 1e-300)
    bin_count = min(max(len(probabilities) // _ROWS_PER_CALIBRATION_BIN, 3), 10)
    return assign_quantile_bins(probabilities, masses, bin_count)


def _build_score_histogram(context: PlotContext, problem: _OneVsRest) -> XYPlot:
    score, target, weights = clip_magnitude(problem.score), context.batch.target, context.weights
    has_probabilities = are_probabilities(score)
    x_axis = build_axis("score", [0, 1] if has_probabilities else score)
    edges = np.linspace(x_axis["low"], x_axis["high"], _HISTOGRAM_BIN_COUNT + 1)
    positive_fractions, negative_fractions = (
        np.histogram(score[row_mask], edges, weights=weights[row_mask] / weights[row_mask].sum())[0]
        for row_mask in (problem.is_class, ~problem.is_class)
    )
    y_axis = build_axis("fraction of the class", positive_fractions, negative_fractions, 0, is_percent=True)
    class_label = target.classes.format_label(target.positive_index)
    all_series = [
        build_series("area", "model", f"class “{class_label}”", edges, positive_fractions),
        build_series("steps", "baseline", "other rows", edges, negative_fractions),
    ]
    if (threshold := _infer_threshold(context, score)) is not None:
        role, label = context.get_role(CauseKind.THRESHOLD), f"threshold {format_number(threshold, 2)}"
        all_series.append(build_series("line", role, label, [threshold, threshold], [0, y_axis["high"]]))
    caption = "The less the two distributions overlap, the better a threshold can separate the classes."
    # Logits have no calibration curve, so the range of this plot's axis is what shows the miscalibration.
    cause_kinds = () if has_probabilities else (CauseKind.MISCALIBRATED,)
    return build_xy_plot(context, "Scores by true class", caption, x_axis, y_axis, all_series, cause_kinds)


def _infer_threshold(context: PlotContext, score: Array) -> float | None:
    """Return a score that separates the predicted classes, or None if there is none."""
    output = context.batch.candidate
    if output.pred is None:
        return None
    is_predicted = output.pred == context.batch.target.positive_index
    configured_threshold = context.inputs.model.input_options.threshold
    threshold = DEFAULT_THRESHOLD if configured_threshold is None else configured_threshold
    if output.is_derived and np.array_equal(is_predicted, score >= threshold):
        return threshold
    if is_predicted.all() or not is_predicted.any():
        return None
    highest_negative, lowest_positive = score[~is_predicted].max(), score[is_predicted].min()
    return float(highest_negative + lowest_positive) / 2 if highest_negative < lowest_positive else None
