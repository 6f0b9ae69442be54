"""Detection of a classifier whose classes are permuted."""

from collections.abc import Iterator

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from ...data.arrays import Array
from ...data.batch import ModelOutput
from ...data.scores import are_probabilities
from ...data.target import ScoreLayout, Task
from ...reasons import Reason
from ..candidates import LOW_RECOVERY, CandidateCause
from ..context import DiagnosticContext, get_top_labels
from ..counterfactuals import Repair

# Flipped classes. The correlations are negated.
_MIN_FLIP_ROW_COUNT = 6
_MIN_FLIP_Z_SCORE = 3.3
_SUFFICIENT_FLIP_CORRELATION = 0.9  # However few the rows are.
_MIN_FLIP_BASELINE_CORRELATION = 0.5

# Swapped classes. The bounds apply to each cycle of the permutation.
_MAX_CLASS_COUNT = 3000  # The confusion matrix is dense.
_MIN_GAIN_Z_SCORE = 3.0
_MIN_CORRECT_COUNT_RATIO = 2  # With the permutation to without it.
_MIN_ASSOCIATION_Z_SCORE = 2.5
_DIAGONAL_TIE_BREAK_COUNT = 1e-6


def detect_flipped_classes(context: DiagnosticContext) -> CandidateCause | None:
    """Detect scores or labels that are negatively correlated with the targets."""
    candidate, target = context.candidate, context.target
    pred, score = candidate.pred, candidate.score
    are_scores_flipped = score is not None and _is_anticorrelated(context, context.candidate_signal)
    are_labels_independent = pred is not None and not candidate.is_derived
    are_labels_flipped = are_labels_independent and _is_anticorrelated(
        context, 1.0 * (context.pred == target.positive_index)
    )
    if are_labels_flipped:
        pred = np.where(context.pred < 2, 1 - context.pred, context.pred)  # A stray label stays as it is.
    format_label = target.classes.format_label
    labels = {"positive": format_label(target.positive_index), "negative": format_label(1 - target.positive_index)}
    if score is not None and are_scores_flipped:
        if candidate.score_layout is ScoreLayout.MATRIX:
            score = score[:, ::-1]
        else:
            score = 1 - score if are_probabilities(score) else -score
        output = ModelOutput(pred, score) if are_labels_independent else context.replace_score(score)
        return CandidateCause(Reason("flipped_scores", labels), Repair(Reason("flip_scores"), output), LOW_RECOVERY)
    if are_labels_flipped:
        repair = Repair(Reason("flip_labels"), ModelOutput(pred, score))
        return CandidateCause(Reason("flipped_labels", labels), repair, LOW_RECOVERY)
    return None


def _is_anticorrelated(context: DiagnosticContext, signal: Array) -> bool:
    weights, baseline_signal = context.weights, context.baseline_signal
    if len(context) < _MIN_FLIP_ROW_COUNT:
        return False
    threshold = min(_MIN_FLIP_Z_SCORE / np.sqrt(weights.effective_row_count), _SUFFICIENT_FLIP_CORRELATION)
    return bool(weights.compute_correlation(context.target_signal, signal) < -threshold) or (
        baseline_signal is not None
        and bool(weights.compute_correlation(baseline_signal, signal) < -max(threshold, _MIN_FLIP_BASELINE_CORRELATION))
    )


def detect_label_swap(context: DiagnosticContext) -> CandidateCause | None:
    """Detect a permutation of the predicted labels, of the score columns, or of both."""
    candidate, class_count = context.candidate, context.target.class_count
    if class_count > _MAX_CLASS_COUNT:
        return None
    pred, score = candidate.pred, candidate.score
    is_matrix = candidate.score_layout is ScoreLayout.MATRIX
    score_mapping = _find_class_mapping(context, get_top_labels(candidate)) if is_matrix else None
    label_mapping = score_mapping if candidate.is_derived or pred is None else _find_class_mapping(context, pred)
    if score_mapping is not None:
        mapping, labels = score_mapping, get_top_labels(candidate)
        score = candidate.require_score()[:, np.argsort(score_mapping)]
    elif label_mapping is not None:
        mapping, labels = label_mapping, context.pred
    else:
        return None
    if pred is not None and label_mapping is not None:
        pred = label_mapping[pred]
    moved_classes = np.flatnonzero(mapping != np.arange(class_count))
    if len(moved_classes) > 2:  # List the most frequent first.
        moved_classes = moved_classes[
            np.argsort(-np.bincount(labels, minlength=class_count)[moved_classes], kind="stable")
        ]
    row_mask, format_label = mapping[labels] != labels, context.target.classes.format_label
    mean = context.weights.select(row_mask).mean
    parameters = {
        # Pairs of the predicted label and the label that it stands for.
        "label_pairs": tuple((format_label(index), format_label(mapping[index])) for index in moved_classes.tolist()),
        "class_count": len(moved_classes),
        "is_score_only": label_mapping is None,
        "accuracy": mean((labels == context.y)[row_mask]),
        "repaired_accuracy": mean((mapping[labels] == context.y)[row_mask]),
    }
    pattern = Reason("swapped_classes" if len(moved_classes) == 2 else "permuted_classes", parameters)
    return CandidateCause(pattern, Repair(Reason("remap_classes"), ModelOutput(pred, score)), LOW_RECOVERY)


def _find_class_mapping(context: DiagnosticContext, labels: Array) -> Array | None:
    """Return the class that each predicted class stands for, or None if no remapping is significant."""
    class_count, weights = context.target.class_count, context.weights
    reference = context.y if context.baseline is None else get_top_labels(context.baseline)
    row_weights = weights.values * weights.effective_row_count
    counts: Array = np.bincount(labels * class_count + reference, row_weights, class_count**2).reshape(class_count, -1)
    if not np.any(counts.max(axis=1) > _MIN_CORRECT_COUNT_RATIO * counts.diagonal()):
        return None  # No cycle can be significant.
    mapping = solve_assignment(counts)
    for cycle in list(_iter_cycles(mapping)):
        if not _is_significant_cycle(counts, cycle, mapping[cycle]):
            mapping[cycle] = cycle
    # An exchange of a binary task's own two classes is a flip.
    first_index = 2 if context.target.task is Task.BINARY else 0
    return None if np.all(mapping[first_index:] == np.arange(first_index, class_count)) else mapping


def solve_assignment(counts: Array) -> Array:
    """Return one column index per row that maximizes the sum of `counts`. Ties go to the diagonal."""
    counts = counts + np.eye(len(counts)) * _DIAGONAL_TIE_BREAK_COUNT
    columns: Array = counts.argmax(axis=1)
    # Row maxima in distinct columns are optimal, and importing SciPy takes longer than a typical run.
    if len(np.unique(columns)) < len(counts):
        _, columns = linear_sum_assignment(counts, maximize=True)
    return columns


def _iter_cycles(permutation: Array) -> Iterator[list[int]]:
    """Yield the cycles of `permutation`, without its fixed points."""
    successors = {index: successor for index, successor in enumerate(permutation.tolist()) if index != successor}
    while successors:
        index, cycle = next(iter(successors)), []
        while index in successors:
            cycle.append(index)
            index = successors.pop(index)
        yield cycle


def _is_significant_cycle(counts: Array, predicted_classes: list[int], mapped_classes: Array) -> bool:
    mapped_count = counts[predicted_classes, mapped_classes].sum()
    correct_count = counts[predicted_classes, predicted_classes].sum()
    # With many classes and few rows, some permutation gains one row per class by chance.
    gain = mapped_count - correct_count - (len(predicted_classes) - 2)
    # The expected count under independence is high for a frequent class, so a gain alone is not enough.
    expected_count = (
        counts[predicted_classes].sum(axis=1) * counts[:, mapped_classes].sum(axis=0)
    ).sum() / counts.sum()
    standard_error = np.sqrt(expected_count * (1 - expected_count / counts.sum()))
    # The cycle is the best of all with its length, so a union bound on the Poisson tail must exclude chance.
    chance_count = max(expected_count, correct_count)
    log_likelihood_ratio = mapped_count * np.log(mapped_count / chance_count) - mapped_count + chance_count
    log_cycle_count = np.log(len(counts) - np.arange(len(predicted_classes))).sum() - np.log(len(predicted_classes))
    return bool(
        log_likelihood_ratio > log_cycle_count
        and gain > _MIN_GAIN_Z_SCORE * np.sqrt(mapped_count + correct_count)
        and mapped_count > _MIN_CORRECT_COUNT_RATIO * correct_count
        and mapped_count - expected_count > _MIN_ASSOCIATION_Z_SCORE * standard_error
    )
