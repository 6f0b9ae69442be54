"""Alignment of stored predictions with the current batch: its row order, class codes and score layout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.arrays import Array, reject_rows
from ..data.batch import BASELINE, ModelOutput, PredictionBatch
from ..data.columns import matches_literal
from ..data.fingerprint import hash_ids
from ..data.label_encoding import LabelEncoding, parse_label
from ..data.runs import with_runs
from ..data.target import ScoreLayout, get_score_layout
from ..exceptions import ModelQualityError
from ..formatting import format_list


def compute_storage_order(batch: PredictionBatch) -> Array:
    """Return the batch's row indices in the order in which predictions are stored.

    With `row_id`, that is the order of the ids' hashes, so that a later run can pair rows although no id is stored.
    """
    if batch.ids is None:
        return np.arange(len(batch))
    hashes = hash_ids(batch.ids)
    order = np.argsort(hashes, kind="stable")
    is_duplicate = np.zeros(len(batch), bool)
    is_duplicate[order[1:]] = hashes[order[1:]] == hashes[order[:-1]]
    if is_duplicate.any():
        hint = "Ids must be unique to pair rows with the baseline's."
        reject_rows("row_id", batch.get_id_values(), is_duplicate, "duplicated", hint, code="duplicate_row_ids")
    return order


def validate_unique_ids(batch: PredictionBatch) -> None:
    compute_storage_order(batch)


def compute_stored_indices(batch: PredictionBatch) -> Array:
    """Return the index of each row of `batch` among stored predictions of the same rows."""
    return np.argsort(compute_storage_order(batch))


def list_class_labels(batch: PredictionBatch) -> tuple[str, ...] | None:
    """Return the label of each class code and score column, or None for regression."""
    classes = batch.target.label_encoding
    return None if classes is None else tuple(map(classes.format_label, range(len(classes.names))))


def attach_baseline(
    batch: PredictionBatch, runs: Sequence[ModelOutput], stored_labels: tuple[str, ...]
) -> PredictionBatch:
    """Return `batch` with `runs`, which have its rows in its order, as the outputs of its baseline.

    `stored_labels` names their class codes and score columns.
    """
    if not batch.target.is_classification:
        # The runs hold float64. Only values that one of these dtypes represents exactly are affected.
        dtypes = batch.narrow_dtypes.get("y_pred", frozenset()) | {"float32"}
        batch = replace(batch, narrow_dtypes={**batch.narrow_dtypes, BASELINE.pred_role: dtypes})
        return with_runs(batch, BASELINE, runs)
    if batch.output_names:  # The classes are fixed, and the rows' hashes cover the order of the labels.
        has_scores = batch.candidate.score is not None
        return with_runs(batch, BASELINE, [ModelOutput(run.pred, run.score if has_scores else None) for run in runs])
    label_encoding, class_indices = _match_classes(batch.target.classes, stored_labels)
    aligned_runs = [
        ModelOutput(
            None if run.pred is None else np.array(class_indices, np.intp)[run.pred],
            None if run.score is None else _align_scores(batch, run.score, class_indices, stored_labels),
        )
        for run in runs
    ]
    return with_runs(replace(batch, label_encoding=label_encoding), BASELINE, aligned_runs)


def _match_classes(classes: LabelEncoding, stored_labels: tuple[str, ...]) -> tuple[LabelEncoding, list[int]]:
    """Return `classes` extended by those that only the baseline predicted, and each stored label's index in it."""
    names, class_indices = list(classes.names), list[int]()
    index_by_label = {classes.format_label(index): index for index in range(len(names))}
    for label in stored_labels:
        matching_indices = (index for index, name in enumerate(names) if matches_literal(name, label))
        class_index = index_by_label[label] if label in index_by_label else next(matching_indices, len(names))
        if class_index == len(names):
            names.append(parse_label(names[0], label))
        class_indices.append(class_index)
    non_targets = classes.non_targets.union(names[len(classes.names) :])
    return classes._replace(names=tuple(names), non_targets=non_targets), class_indices


def _align_scores(
    batch: PredictionBatch, stored_score: Array, class_indices: list[int], stored_labels: tuple[str, ...]
) -> Array | None:
    """Return `stored_score` in the layout and column order of the candidate's scores, or None if it has none."""
    score, classes = batch.candidate.score, batch.target.classes
    if score is None:
        return None
    is_matrix = get_score_layout(score) is ScoreLayout.MATRIX
    is_stored_matrix = get_score_layout(stored_score) is ScoreLayout.MATRIX
    # A score vector is for the first two classes, whatever else either model predicted.
    scored_indices = class_indices if is_stored_matrix else class_indices[:2]
    if sorted(scored_indices) != list(range(score.shape[1] if is_matrix else 2)):
        raise ModelQualityError(
            f"The baseline's scores are for the classes {format_list(stored_labels)}, and these for "
            f"{format_list(classes.names)}. Replace the baseline: delete a stored one, and run "
            "pytest --model-quality-update.",
            code="baseline_class_mismatch",
        )
    if is_stored_matrix:
        stored_score = stored_score[:, np.argsort(class_indices)]
        return stored_score if is_matrix else stored_score[:, classes.positive]
    if is_matrix:
        columns = [1 - stored_score, stored_score] if classes.positive else [stored_score, 1 - stored_score]
        return np.stack(columns, axis=1)
    return stored_score
