"""Concatenation and copying of batches, for inputs that arrive in parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list
from .arrays import Array
from .batch import ModelOutput, PredictionBatch
from .columns import Column, concatenate_columns
from .features import Features
from .label_encoding import merge_classes


def validate_same_schema(first: PredictionBatch, other: PredictionBatch) -> None:
    """Raise an error if two non-empty batches cannot be parts of the same predictions."""
    for code, description, first_value, other_value in (
        ("batch_task_mismatch", "task", first.target.task.family, other.target.task.family),
        ("batch_outputs_mismatch", "outputs or labels", list(first.output_names), list(other.output_names)),
        ("batch_roles_mismatch", "columns", format_list(first.roles), format_list(other.roles)),
        ("batch_row_id_mismatch", "columns of row_id", list(first.id_parts), list(other.id_parts)),
        ("batch_quantile_level_mismatch", "quantile levels", first.quantile_levels, other.quantile_levels),
        ("batch_score_width_mismatch", "number of score columns", first.target.score_width, other.target.score_width),
        ("batch_classes_mismatch", "`classes`", first.declared_classes, other.declared_classes),
    ):
        if first_value != other_value:
            raise ModelQualityError(
                f"Batches must agree in their {description}, but one has {first_value} and another {other_value}.",
                code=code,
                first=first_value,
                other=other_value,
            )


def copy_batch(batch: PredictionBatch) -> PredictionBatch:
    """Return a batch that shares no memory with `batch`. For a classifier, it needs `resolve_labels` again."""
    return concatenate_batches([batch])


def concatenate_batches(batches: Sequence[PredictionBatch]) -> PredictionBatch:
    """Copy the rows of `batches` into one batch. For a classifier, the result needs `resolve_labels` again."""
    # An empty batch determines neither the task nor the shape of the scores.
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    first = batches[0]
    for other in batches[1:]:
        validate_same_schema(first, other)
    classes = merge_classes(batch.label_encoding for batch in batches)
    class_indices = {name: index for index, name in enumerate(classes.names)}

    def concatenate_labels(arrays: Sequence[Array]) -> Array:
        parts: list[Array] = []
        for batch, values in zip(batches, arrays, strict=True):
            if class_indices and not batch.output_names:
                values = np.array([class_indices[name] for name in batch.target.classes.names], np.intp)[values]
            parts.append(values)
        return np.concatenate(parts)

    outputs = {}
    for key, first_output in first.outputs.items():
        has_pred = first_output.pred is not None and not first_output.is_derived
        pred = concatenate_labels([batch.outputs[key].require_pred() for batch in batches]) if has_pred else None
        outputs[key] = ModelOutput(pred, _concatenate_optional([batch.outputs[key].score for batch in batches]))
    narrow_dtypes: dict[str, frozenset[str]] = {}
    for batch in batches:
        for role, dtypes in batch.narrow_dtypes.items():
            narrow_dtypes[role] = dtypes.union(narrow_dtypes.get(role, ()))
    has_subsets = any(batch.source_indices is not None for batch in batches)
    return replace(
        first,
        y=concatenate_labels([batch.y for batch in batches]),
        outputs=outputs,
        weight=_concatenate_optional([batch.weight for batch in batches]),
        ids=first.ids and concatenate_columns([batch.ids for batch in batches if batch.ids]),
        clusters=_concatenate_groups([batch.clusters for batch in batches]),
        runs=_concatenate_groups([batch.runs for batch in batches]),
        id_parts={
            name: concatenate_columns([batch.id_parts[name] for batch in batches])
            for name in (first.id_parts if first.ids else ())
        },
        keys={
            name: concatenate_columns([batch.keys[name] for batch in batches]).to_uniform_type() for name in first.keys
        },
        features=_concatenate_features([batch.features for batch in batches]),
        label_encoding=first.label_encoding and classes,
        narrow_dtypes=narrow_dtypes,
        source_indices=np.concatenate([batch.get_source_indices() for batch in batches]) if has_subsets else None,
    )


def _concatenate_optional(arrays: Sequence[Array | None]) -> Array | None:
    """Concatenate the arrays of a role that either all batches have, or none."""
    present_arrays = [array for array in arrays if array is not None]
    return np.concatenate(present_arrays) if present_arrays else None


def _concatenate_groups(columns: Sequence[Column | None]) -> Column | None:
    """Concatenate `cluster_id` or `run_id`, so that 7 in one batch and "7" in another are one value."""
    present_columns = [column for column in columns if column is not None]
    return concatenate_columns(present_columns).to_uniform_type() if present_columns else None


def _concatenate_features(parts: Sequence[Features]) -> Features:
    """Concatenate the scalar columns that all `parts` have."""
    tables = [features.get_scalar_columns() for features in parts]
    shared_names = [name for name in tables[0] if all(name in table for table in tables)]
    return Features({name: concatenate_columns([table[name] for table in tables]) for name in shared_names})
