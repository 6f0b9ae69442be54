"""The second step of reading a classifier's batch, once the labels of the other batches are known."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_literal
from .arrays import reject_rows
from .batch import CANDIDATE, ModelKey, ModelOutput, PredictionBatch, select_score_columns
from .columns import Level, get_sort_key
from .label_encoding import (
    INDICATOR_CLASSES,
    LabelEncoding,
    merge_classes,
    recode_labels,
    resolve_classes,
    validate_label_types,
)
from .options import InputOptions
from .scores import predict_labels
from .target import ScoreLayout
lazy from .score_columns import match_columns


def resolve_labels(
    batch: PredictionBatch, options: InputOptions, known_labels: LabelEncoding | None = None, is_complete: bool = True
) -> PredictionBatch:
    """Return `batch` with its classes in their final order, and with labels derived from scores where needed.

    `known_labels` are the labels of other batches of the same predictions. `is_complete` is false while later
    batches may add labels. A regression batch is returned unchanged.
    """
    if not batch.target.is_classification:
        return batch
    if batch.output_names:
        return _resolve_indicators(batch, options.threshold)
    batch_labels = batch.target.classes.names
    observed = merge_classes([known_labels, batch.target.classes])
    labels: list[Level] = [label for label in observed.names if label is not None]
    for label in labels:
        validate_label_types("One batch", labels[0], "another", label)
    if batch.score_names and labels:
        batch, observed = _pair_score_columns(batch, labels)
    # An empty list of scores may also represent a matrix.
    is_empty_vector = not len(batch) and batch.target.score_layout is ScoreLayout.VECTOR
    score_width = 0 if is_empty_vector else batch.target.score_width
    classes = resolve_classes(observed, batch.declared_classes, options.positive, score_width, is_complete)
    candidate = batch.candidate
    if not len(batch):
        empty_output = ModelOutput(batch.y, candidate.score, candidate.pred is None or candidate.is_derived)
        return replace(batch.with_output(CANDIDATE, empty_output), label_encoding=classes)
    if options.threshold is not None and candidate.score is None and is_complete:
        raise _build_threshold_error()
    class_indices = {label: index for index, label in enumerate(classes.names)}
    new_indices = [class_indices.get(label, 0) for label in batch_labels]
    outputs = {}
    for key, output in batch.outputs.items():
        pred = None if output.pred is None or output.is_derived else recode_labels(output.pred, new_indices)
        dtypes = batch.narrow_dtypes.get(key.score_role, ())
        outputs[key] = _derive_labels(key, ModelOutput(pred, output.score), classes, options.threshold, dtypes)
    return replace(batch, y=recode_labels(batch.y, new_indices), outputs=outputs, label_encoding=classes)


def _build_threshold_error() -> ModelQualityError:
    summary = "`threshold` is set, but there is no y_score to apply it to."
    return ModelQualityError(summary, code="threshold_without_scores")


def _resolve_indicators(batch: PredictionBatch, threshold: float | None) -> PredictionBatch:
    """Derive the labels of a multi-label batch, whose classes are fixed."""
    if threshold is not None and batch.candidate.score is None:
        raise _build_threshold_error()
    outputs = {}
    for key, output in batch.outputs.items():
        given = ModelOutput(None if output.is_derived else output.pred, output.score)
        dtypes = batch.narrow_dtypes.get(key.score_role, ())
        outputs[key] = _derive_labels(key, given, INDICATOR_CLASSES, threshold, dtypes, is_multilabel=True)
    return replace(batch, outputs=outputs, label_encoding=INDICATOR_CLASSES)


def _derive_labels(
    key: ModelKey,
    output: ModelOutput,
    classes: LabelEncoding,
    threshold: float | None,
    dtypes: Collection[str],
    is_multilabel: bool = False,
) -> ModelOutput:
    """Derive missing labels from the scores, or verify that the given labels agree with `threshold`."""
    if output.score is None or (output.pred is not None and threshold is None):
        return output
    derived = predict_labels(output.score.ravel() if is_multilabel else output.score, classes, threshold, dtypes)
    if is_multilabel and derived is not None:
        derived = derived.astype(np.int8).reshape(output.score.shape)
    if output.pred is not None and (mismatch_mask := np.not_equal(output.pred, derived)).any():
        reject_rows(
            key.pred_role,
            np.array(classes.names, object)[output.pred],
            mismatch_mask,
            f"not what {key.score_role} gives at threshold {format_literal(threshold)}",
            f"Remove `threshold` to evaluate {key.pred_role} as given, or leave {key.pred_role} out.",
            code="threshold_label_mismatch",
        )
    return ModelOutput(derived, output.score, is_derived=output.pred is None)


def _pair_score_columns(batch: PredictionBatch, labels: list[Level]) -> tuple[PredictionBatch, LabelEncoding]:
    """Sort score columns that are named after classes in class order. Return the batch and those classes."""
    indices_by_role = {}
    for role, column_names in batch.score_names.items():
        if column_labels := match_columns(role, column_names, labels, batch.declared_classes):
            labels = column_labels if batch.declared_classes is not None else sorted(column_labels, key=get_sort_key)
            column_indices = {label: index for index, label in enumerate(column_labels)}
            indices_by_role[role] = [column_indices[label] for label in labels]
    return replace(select_score_columns(batch, indices_by_role), score_names={}), LabelEncoding(tuple(labels))
