"""The interpretation of a classifier's scores, which are a vector for the positive class or a matrix."""

from collections.abc import Collection

import numpy as np

from ..exceptions import ModelQualityError
from .arrays import Array
from .label_encoding import LabelEncoding
from .precision import reaches_threshold

DEFAULT_THRESHOLD = 0.5
_ROW_SUM_TOLERANCE = 0.02  # Probabilities that are rounded to two decimals do not sum to exactly 1.
_ROUNDING_TOLERANCE = 1e-12


def find_non_probability_rows(score: Array) -> Array:
    """Return a mask of the rows that have a score outside [0, 1] or, in a matrix, do not sum to 1."""
    if score.ndim == 1:
        return (score < 0) | (score > 1)
    row_mask: Array = np.abs(np.einsum("ij->i", score) - 1) > _ROW_SUM_TOLERANCE + _ROUNDING_TOLERANCE
    max_probability = 1 + _ROUNDING_TOLERANCE
    if score.min(initial=0) < 0 or score.max(initial=0) > max_probability:  # Much faster than a reduction per row.
        row_mask |= (score.min(axis=1) < 0) | (score.max(axis=1) > max_probability)
    return row_mask


def are_probabilities(score: Array) -> bool:
    """Return whether every row of `score` holds probabilities."""
    return not find_non_probability_rows(score).any()


def get_class_score(score: Array, class_index: int, positive_index: int | None) -> Array:
    """Return a vector that ranks the rows by how likely they are to belong to the class `class_index`.

    `positive_index` is the class that `score` refers to if it is a vector.
    """
    if score.ndim == 1:
        return score if class_index == positive_index else -score
    if score.shape[1] == 2 and not are_probabilities(score):  # Two logits rank rows only by their difference.
        return np.asarray(score[:, class_index] - score[:, 1 - class_index])
    return np.ascontiguousarray(score[:, class_index])


def predict_labels(
    score: Array, classes: LabelEncoding, threshold: float | None, dtypes: Collection[str]
) -> Array | None:
    """Return the predicted class indices, or None for a vector of logits without a `threshold`.

    `dtypes` are the narrow float dtypes that `score` was widened from.
    """
    if score.ndim == 2:
        if threshold is None:
            return np.asarray(score.argmax(axis=1))
        if (class_count := score.shape[1]) > 2:
            raise ModelQualityError(
                f"`threshold` needs two classes, but there are {class_count}.",
                code="multiclass_threshold",
                class_count=class_count,
            )
        score = score[:, classes.require_positive("`threshold`")]
    if threshold is None and not are_probabilities(score):
        return None
    is_positive = reaches_threshold(score, DEFAULT_THRESHOLD if threshold is None else threshold, dtypes)
    return (is_positive if classes.positive == 1 else ~is_positive).astype(np.intp)
