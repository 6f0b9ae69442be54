"""Reading of targets and predictions of shape (rows, outputs): several outputs, multi-label and one-hot.

A batch of several outputs or labels keeps that shape, so that it has one row per input row. Named columns are sorted
by name, which makes the batch independent of a frame's column order.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_list, format_literal
from .arrays import Array, MutationDetector, reject_rows, to_numpy
from .batch import MODEL_KEYS, ModelOutput, PredictionBatch
from .columns import Level, from_levels, get_sort_key
from .label_encoding import INDICATOR_CLASSES
from .matrices import Matrix, build_indicator_error, pair_columns, parse_names, read_matrix
from .options import InputOptions
from .predictions import (
    KEY_ROLES,
    QUANTILE_ROLES,
    Predictions,
    is_matrix,
)

_SCORE_ROLES = tuple(key.score_role for key in MODEL_KEYS)
_MATRIX_ROLES = ("y_true", *(key.pred_role for key in MODEL_KEYS), *_SCORE_ROLES)

type VectorReader = Callable[[Predictions, InputOptions], PredictionBatch]


def read_matrix_batch(
    predictions: Predictions,
    options: InputOptions,
    read_vectors: VectorReader,
    mutation_detector: MutationDetector | None,
) -> PredictionBatch:
    """Validate a batch whose y_true is a matrix. `read_vectors` validates the roles that have one value per row."""
    roles = {role: values for role, values in predictions.get_roles().items() if role in _MATRIX_ROLES}
    if not is_matrix(roles["y_true"]):
        raise build_indicator_error("y_true")
    if key_roles := [role for role in (*KEY_ROLES, *QUANTILE_ROLES) if getattr(predictions, role) is not None]:
        raise ModelQualityError(
            f"{format_list(key_roles)} cannot be combined with a y_true of several columns. Give each column its own "
            "entry under `models`.",
            code="keys_with_outputs",
            roles=key_roles,
        )
    task = options.declared_task or options.task
    is_one_hot = options.declared_task == "classification"
    matrices = {
        role: read_matrix(values, role, task != "regression" and role not in _SCORE_ROLES, mutation_detector)
        for role, values in roles.items()
        if not is_one_hot or is_matrix(values)
    }
    has_scores = not roles.keys().isdisjoint(_SCORE_ROLES)
    if options.declared_task is None and task != "regression":
        _reject_ambiguous_task(matrices["y_true"].values, is_classifier=has_scores or task is not None)
    names = pair_columns(matrices, options)
    if is_one_hot:
        return read_vectors(_decode_one_hot(predictions, matrices, names, options), options)
    is_multilabel = task == "multilabel"
    _validate_settings(predictions, options, is_multilabel, has_scores)
    if is_multilabel:
        names = _apply_classes(names, predictions.classes if options.classes is None else options.classes, matrices)
    order = sorted(range(len(names)), key=lambda index: get_sort_key(names[index]))
    arrays = {}
    for role, matrix in matrices.items():
        values = matrix.values if order == sorted(order) else matrix.values.take(order, axis=1)
        if role not in _SCORE_ROLES:
            values = _to_indicators(values, role) if is_multilabel else values.astype(np.float64, copy=False)
        arrays[role] = values

    for role in _MATRIX_ROLES:
        setattr(predictions, role, None)
    predictions.y_true = predictions.y_pred = np.zeros(len(arrays["y_true"]))
    predictions.classes = None
    batch = read_vectors(predictions, options._replace(task="regression", classes=None))
    batch = replace(
        batch,
        y=arrays["y_true"],
        outputs={
            key: ModelOutput(arrays.get(key.pred_role), arrays.get(key.score_role))
            for key in MODEL_KEYS
            if key.pred_role in arrays or key.score_role in arrays
        },
        label_encoding=INDICATOR_CLASSES if is_multilabel else None,
        output_names=tuple(names[index] for index in order),
        narrow_dtypes={**batch.narrow_dtypes, **{role: matrix.narrow_dtypes for role, matrix in matrices.items()}},
    )
    _validate_feature_names(batch)
    return batch


def _apply_classes(names: tuple[Level, ...], classes: Any, matrices: Mapping[str, Matrix]) -> tuple[Level, ...]:
    """Return `classes` as the names of the columns, or `names` without them."""
    if classes is None:
        return names
    labels = parse_names([format_literal(label) for label in to_numpy(classes, "classes").tolist()])
    if len(labels) != len(names) or len(set(labels)) < len(labels):
        raise ModelQualityError(
            f"`classes` must name each of the {len(names):,} columns of y_true once, but has "
            f"{format_count(len(set(labels)), 'distinct name')}.",
            code="output_classes_mismatch",
        )
    if labels != names and set(labels) == set(names) and any(matrix.names for matrix in matrices.values()):
        return names  # The columns are already named after the classes.
    return labels


def _to_indicators(values: Array, role: str) -> Array:
    """Return a copy of `values` with one byte per cell."""
    indicators = values.astype(bool).view(np.int8)
    if values.dtype.kind != "b" and (invalid_mask := values != indicators).any():
        hint = "Each class of a target needs its own column."
        if role != "y_true":
            hint = f"Scores belong in {role.replace('pred', 'score')}."
        reject_rows(role, values, invalid_mask, "not 0 or 1", hint, code="non_indicator_values")
    return indicators


def _decode_one_hot(
    predictions: Predictions, matrices: Mapping[str, Matrix], names: tuple[Level, ...], options: InputOptions
) -> Predictions:
    """Replace each indicator matrix of `predictions` with its class labels."""
    classes = predictions.classes if options.classes is None else options.classes
    names = _apply_classes(names, classes, matrices)
    # The score columns must have the same order in every batch.
    ordered_names = _apply_classes(names, classes, {}) if classes is not None else sorted(names, key=get_sort_key)
    indices = {name: index for index, name in enumerate(names)}
    for role, matrix in matrices.items():
        if role in _SCORE_ROLES:
            scores = matrix.values.take([indices[name] for name in ordered_names], axis=1)
            setattr(predictions, role, scores.astype(np.float32) if matrix.narrow_dtypes == {"float32"} else scores)
            continue
        indicators = _to_indicators(matrix.values, role)
        if (invalid_mask := (label_counts := indicators.sum(axis=1)) != 1).any():
            hint = "With any number of labels per row, set `task: multilabel`."
            reject_rows(role, label_counts, invalid_mask, "not one-hot", hint, code="not_one_hot")
        setattr(predictions, role, from_levels(indicators.argmax(axis=1), names))
    predictions.classes = list(ordered_names)
    return predictions


def _reject_ambiguous_task(targets: Array, is_classifier: bool) -> None:
    """Raise an error unless `targets` can only be those of a regression."""
    if not is_classifier and not (targets.size and ((targets == 0) | (targets == 1)).all()):
        return
    regression_hint = "" if is_classifier else " For several numeric outputs, set `task: regression`."
    raise ModelQualityError(
        f"y_true has {targets.shape[1]:,} columns, so the task must be stated: `task: classification` if each row has "
        f"one class (one-hot), or `task: multilabel` if it may have any number of labels.{regression_hint}",
        code="ambiguous_matrix_task",
        shape=targets.shape,
        is_one_hot=bool((targets.sum(axis=1) == 1).all()),
    )


def _validate_settings(predictions: Predictions, options: InputOptions, is_multilabel: bool, has_scores: bool) -> None:
    if is_multilabel and options.positive is not None:
        raise ModelQualityError(
            "`positive` does not apply to `task: multilabel`, where 1 is positive for every label. "
            "For one label, add `where label = NAME` to the check.",
            code="positive_in_multilabel",
        )
    if not is_multilabel and (has_scores or predictions.classes is not None):
        raise ModelQualityError(
            "Scores and `classes` are for classifiers, but the checks or `task` say regression.",
            code="scores_in_regression",
            role="y_score",
        )


def _validate_feature_names(batch: PredictionBatch) -> None:
    key = batch.target.output_key
    if key in batch.features:
        raise ModelQualityError(
            f"In a check, `{key}` stands for the columns of y_true, so no feature may have that name. Rename it.",
            code="reserved_column_name",
            column=key,
        )
