"""One-column views of a batch that has several outputs or labels. A cell is one row's value for one output."""

from dataclasses import replace

import numpy as np

from ..formatting import format_literal
from .arrays import Array
from .batch import CANDIDATE, ModelOutput, PredictionBatch
from .columns import Column, Level
from .label_encoding import LabelEncoding


def melt_outputs(batch: PredictionBatch) -> PredictionBatch:
    """Return a batch with one row per cell, in row-major order, and with the key `output` or `label`.

    Its `source_indices` identify each cell's row.
    """
    output_count = len(batch.output_names)
    output_indices = np.tile(np.arange(output_count, dtype=np.int16), len(batch))
    rows, row_indices = batch, np.arange(len(batch), dtype=np.int32).repeat(output_count)
    if batch.features or batch.id_columns or batch.weight is not None or batch.source_indices is not None:
        rows = replace(batch, y=np.empty((len(batch), 0)), outputs={CANDIDATE: ModelOutput(None)}).take(row_indices)
        row_indices = rows.source_indices
    return replace(
        rows,
        source_indices=row_indices,
        y=batch.y.ravel(),
        outputs=batch.map_outputs(np.ravel),
        output_names=(),
        keys={batch.target.output_key: Column(output_indices, batch.output_names)},
    )


def select_output(batch: PredictionBatch, output_index: int) -> PredictionBatch:
    """Return the rows of `batch` with one of its outputs."""

    def select_column(values: Array) -> Array:
        return values[:, output_index].astype(np.float64 if values.dtype.kind == "f" else np.intp)

    selected = replace(batch, y=select_column(batch.y), outputs=batch.map_outputs(select_column), output_names=())
    return encode_label(selected, batch.output_names[output_index])


def encode_label(batch: PredictionBatch, label: Level) -> PredictionBatch:
    """Name the two classes of a one-column `batch` after its `label`, for messages. Regression is unchanged."""
    if not batch.target.is_classification:
        return batch
    name = format_literal(label)
    return replace(batch, label_encoding=LabelEncoding((f"not {name}", name), positive=1))


def find_rare_labels(batch: PredictionBatch, min_row_count: int) -> tuple[str, ...]:
    """Return both classes of each label that some rows, but fewer than `min_row_count`, have or lack."""
    y = batch.y if batch.weight is None else batch.y[batch.weight > 0]
    names, positive_counts = np.array(list(map(format_literal, batch.output_names))), y.sum(axis=0)
    minority_counts = np.minimum(positive_counts, len(y) - positive_counts)
    rare_names = names[(minority_counts > 0) & (minority_counts < min_row_count)].tolist()
    return tuple(label for name in rare_names for label in (name, f"not {name}"))
