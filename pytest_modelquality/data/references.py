"""Named references: other models, whose predictions are columns of the input."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import suggest_names
from .arrays import Array, to_numpy
from .batch import CANDIDATE, ModelKey, PredictionBatch, build_reference_key
from .columns import Column
from .label_encoding import LabelEncoding, recode_labels
from .options import InputOptions, ReferenceColumns
from .predictions import ROLES, Predictions, unpack_predictions

type BatchReader = Callable[[Any, InputOptions], PredictionBatch]


def read_with_references(data: Any, options: InputOptions, read_batch: BatchReader) -> PredictionBatch:
    """Return the batch with one more output per reference. Their columns are no longer features.

    Each reference is read as the only model of the same targets, so it gets the same validation as the candidate.
    """
    plain_options = options._replace(references=frozendict())
    batch, predictions = read_batch(data, plain_options), unpack_predictions(data, options.columns)
    plain_options = plain_options._replace(task=batch.target.task.family)
    for name, reference in options.references.items():
        values_by_column = {column: _get_values(predictions, options, name, column) for column in reference.names}
        columns = _assign_roles(reference, values_by_column, batch)
        numeric_columns = columns.get("y_score", ()) if batch.target.is_classification else reference.names
        values_by_column |= {column: _decode_values(values_by_column[column]) for column in numeric_columns}
        source = Predictions(
            predictions.y_true, query_id=predictions.query_id, features=values_by_column, classes=predictions.classes
        )
        other = read_batch(source, plain_options._replace(columns=columns))
        batch = _attach_reference(batch, build_reference_key(name), other)
    return replace(batch, features=batch.features.drop(options.reference_columns))


def _get_values(predictions: Predictions, options: InputOptions, name: str, column: str) -> Any:
    if column in predictions.features:
        return predictions.features[column]
    roles = (role for role, names in options.columns.items() if column in names)
    if role := next(roles, column if column in ROLES else None):
        raise ModelQualityError(
            f"`references` takes {name} from {column!r}, but that column is {role}. A reference needs its own column.",
            code="reference_column_has_role",
            column=column,
            role=role,
        )
    raise ModelQualityError(
        f"`references` takes {name} from {column!r}, but there is no such column. "
        f"{suggest_names(column, list(predictions.features), 'other columns')}",
        code="unknown_column",
        column=column,
        available=list(predictions.features),
    )


def _assign_roles(
    reference: ReferenceColumns, values_by_column: Mapping[str, Any], batch: PredictionBatch
) -> dict[str, tuple[str, ...]]:
    """Return the reference's columns by role. For a classifier, fractions and several columns are scores."""
    if not reference.inferred:
        return {role: names for role, names in (("y_pred", reference.y_pred), ("y_score", reference.y_score)) if names}
    is_score = batch.target.is_ranking
    if batch.target.is_classification:
        arrays = [_to_array(column, values) for column, values in values_by_column.items()]
        has_class_columns = len(arrays) > 1 or (arrays[0].ndim > 1 and arrays[0].shape[1] > 1)
        is_score = (has_class_columns and not batch.output_names) or any(map(_has_fractions, arrays))
    return {"y_score" if is_score else "y_pred": reference.inferred}


def _to_array(column: str, values: Any) -> Array:
    return values.values if isinstance(values, Column) else to_numpy(values, column)


def _has_fractions(array: Array) -> bool:
    return array.dtype.kind == "f" and bool((np.isfinite(array) & (array != np.round(array))).any())


def _decode_values(values: Any) -> Any:
    """Convert the `Column` that a file reader returns to an array, as the numeric roles require."""
    if not isinstance(values, Column):
        return values
    return values.values if values.levels is None else np.array(list(values.levels), object)[values.values]


def _attach_reference(batch: PredictionBatch, key: ModelKey, other: PredictionBatch) -> PredictionBatch:
    """Add the candidate of `other`, which has the same rows, as the model `key`."""
    output = other.candidate.map(np.array)  # A copy, because the caller may reuse its arrays.
    if batch.output_names and not np.array_equal(batch.y, other.y):  # Named outputs are sorted.
        raise ModelQualityError(
            f"The columns of the reference {key.name} cannot be paired with the outputs, because y_true has no column "
            "names. Give y_true as a data frame, or as a list in `columns`.",
            code="unpaired_reference_outputs",
        )
    if output.score is not None and batch.target.score_width not in (0, other.target.score_width):
        raise ModelQualityError(
            f"The reference {key.name} has {other.target.score_width} score columns, but the other scores have "
            f"{batch.target.score_width}. They must match.",
            code="score_shape_mismatch",
            shape=(len(batch), batch.target.score_width),
            baseline_shape=output.score.shape,
        )
    if (classes := batch.label_encoding) and output.pred is not None and not batch.output_names:
        other_labels = other.target.classes.names
        known_labels = set(classes.names)
        if added_labels := [label for label in other_labels if label not in known_labels]:
            classes = LabelEncoding((*classes.names, *added_labels), None, classes.non_targets.union(added_labels))
        class_indices = {label: index for index, label in enumerate(classes.names)}
        output = replace(output, pred=recode_labels(output.pred, [class_indices[label] for label in other_labels]))
    roles = {CANDIDATE.pred_role: key.pred_role, CANDIDATE.score_role: key.score_role}

    def rename_roles[T](values_by_role: Mapping[str, T]) -> dict[str, T]:
        return {roles[role]: value for role, value in values_by_role.items() if role in roles}

    return replace(
        batch.with_output(key, output),
        label_encoding=classes,
        column_roles={**batch.column_roles, **{column: roles[role] for column, role in other.column_roles.items()}},
        narrow_dtypes={**batch.narrow_dtypes, **rename_roles(other.narrow_dtypes)},
        score_names={**batch.score_names, **rename_roles(other.score_names)},
    )
