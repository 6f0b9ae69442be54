"""Conversion of rows with `run_id` to distinct rows with one output per run."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_literal
from .arrays import Array
from .batch import CANDIDATE, PredictionBatch
from .columns import Column, get_sort_key
from .features import Features
from .runs import MAX_RUN_COUNT, are_runs_identical, with_runs

_RELATIVE_TOLERANCE = 1e-9  # Runs may come from different machines, or have passed through a text file.


class PivotedRuns(NamedTuple):
    batch: PredictionBatch
    labels: tuple[str, ...]  # Each run's `run_id`, in the order of `get_runs`. Empty without `run_id`.


def pivot_runs(batch: PredictionBatch, used_columns: Collection[str] = ()) -> PivotedRuns:
    """Return the rows of one run with the outputs of all runs, sorted by `run_id`.

    `batch` holds the whole input, with its labels resolved. A feature that differs between runs, such as the fold of a
    repeated cross-validation, is dropped, or is an error if it is in `used_columns`.
    """
    if batch.runs is None:
        return PivotedRuns(batch, ())
    labels, row_indices = _index_rows(batch.runs)
    if batch.ids is not None:
        row_indices = _align_by_id(batch, batch.ids, row_indices, labels)
    for name, values in _iter_shared_roles(batch):
        if mismatch := _find_mismatch(values, row_indices):
            raise _build_mismatch_error(name, mismatch, labels, batch)
    shared_features = {}
    for name, column in batch.features.get_scalar_columns().items():
        if not (mismatch := _find_mismatch(column.values, row_indices)):
            shared_features[name] = column.take(row_indices[0])
        elif name in used_columns:
            raise _build_mismatch_error(name, mismatch, labels, batch)

    pivoted = replace(batch.take(row_indices[0]), runs=None, features=Features(shared_features), source_indices=None)
    for model, output in batch.outputs.items():
        runs = [output.map(lambda values, indices=indices: values[indices]) for indices in row_indices]
        # Columns that repeat one old model beside each new run are a baseline or a reference of one run.
        pivoted = with_runs(pivoted, model, runs[:1] if model != CANDIDATE and are_runs_identical(runs) else runs)
    return PivotedRuns(pivoted, labels)


def validate_scope_columns(batch: PredictionBatch, names: Collection[str]) -> None:
    """Raise an error if a scope's column is `run_id`, which the pivot removes."""
    for name in sorted(names):
        if name not in batch.features and batch.column_roles.get(name, name) == "run_id":
            raise ModelQualityError(
                f"A check cannot filter or group by {name}, which is the run_id: a value is the mean over all runs. "
                "To check each run separately, parametrize the fixture, or remove run_id from `columns`.",
                code="scope_on_run_id",
                column=name,
            )


def _index_rows(runs: Column) -> tuple[tuple[str, ...], Array]:
    """Return the sorted labels of the runs, and a matrix with the indices of each run's rows in input order."""
    codes, levels = runs.encode()
    if len(levels) > MAX_RUN_COUNT:
        raise ModelQualityError(
            f"run_id has {len(levels):,} distinct values, and the limit is {MAX_RUN_COUNT} runs. It must name the "
            "training run, such as the seed, and not the row.",
            code="too_many_runs",
            run_count=len(levels),
            limit=MAX_RUN_COUNT,
        )
    order = sorted(range(len(levels)), key=lambda code: get_sort_key(levels[code]))
    labels, row_counts = tuple(format_literal(levels[code]) for code in order), np.bincount(codes)[order].tolist()
    for label, row_count in zip(labels, row_counts, strict=True):
        if row_count != row_counts[0]:
            raise ModelQualityError(
                f"Every run must have the same rows, but run {labels[0]} has {format_count(row_counts[0], 'row')} and "
                f"run {label} has {row_count:,}. The folds of one cross-validation are one run.",
                code="run_row_count_mismatch",
                runs=(labels[0], label),
                row_counts=(row_counts[0], row_count),
            )
    return labels, np.argsort(codes.astype(np.uint8), kind="stable").reshape(len(levels), -1)[order]


def _align_by_id(batch: PredictionBatch, ids: Column, row_indices: Array, labels: tuple[str, ...]) -> Array:
    """Return `row_indices` with each run's rows in the order that their ids have in the first run."""
    keys = ids.to_uniform_type().get_hash_keys()
    order = np.argsort(keys[row_indices], axis=1)
    sorted_indices = np.take_along_axis(row_indices, order, axis=1)
    first_keys = keys[sorted_indices[0]]

    def format_id(row_index: int) -> str:
        return repr(batch.take(np.array([row_index])).get_id_values().tolist()[0])

    for label, indices in zip(labels, sorted_indices, strict=True):
        run_keys = keys[indices]
        if (is_duplicate := run_keys[1:] == run_keys[:-1]).any():
            raise ModelQualityError(
                f"row_id must be unique within a run to pair the rows of the runs, but run {label} has duplicates.",
                details=f"For example, {format_id(indices[is_duplicate.argmax()])}.",
                code="duplicate_row_ids",
                run=label,
            )
        if not np.array_equal(run_keys, first_keys):
            is_extra = ~np.isin(run_keys, first_keys)
            raise ModelQualityError(
                f"Every run must have the same rows, but run {label} has "
                f"{format_count(int(is_extra.sum()), 'row')} whose row_id is not in run {labels[0]}.",
                details=f"For example, {format_id(indices[is_extra.argmax()])}.",
                code="run_row_ids_mismatch",
                runs=(labels[0], label),
            )
    return sorted_indices[:, np.argsort(order[0])]


def _iter_shared_roles(batch: PredictionBatch) -> Iterator[tuple[str, Array]]:
    """Yield the name and the values of each role that must be equal in all runs."""
    yield "y_true", batch.y
    if batch.weight is not None:
        yield "sample_weight", batch.weight
    if batch.clusters is not None:
        yield "cluster_id", batch.clusters.values
    yield from ((name, column.values) for name, column in batch.keys.items())


class _Mismatch(NamedTuple):
    run_index: int
    row_count: int
    first_row_index: int  # In the input, of the run's first row that differs.


def _find_mismatch(values: Array, row_indices: Array) -> _Mismatch | None:
    """Return the first run whose `values` differ from those of the first run, if there is one."""
    expected = values[row_indices[0]]
    for run_index in range(1, len(row_indices)):
        actual = values[row_indices[run_index]]
        is_equal = actual == expected
        if values.dtype.kind == "f" and not is_equal.all():
            is_equal = np.isclose(actual, expected, rtol=_RELATIVE_TOLERANCE, atol=0, equal_nan=True)
        if len(indices := row_indices[run_index][~is_equal.reshape(len(actual), -1).all(axis=1)]):
            return _Mismatch(run_index, len(indices), int(indices.min()))
    return None


def _build_mismatch_error(
    name: str, mismatch: _Mismatch, labels: tuple[str, ...], batch: PredictionBatch
) -> ModelQualityError:
    runs = labels[0], labels[mismatch.run_index]
    hint = "Rows are paired by row_id."
    if batch.ids is None:
        hint = "Rows are paired by their position within the run: give row_id if their order differs."
    if name in batch.features:
        hint += " If the column depends on the run, remove it from the features: no check can group by it."
    return ModelQualityError(
        f"Every run must have the same rows, but {name} differs between runs {runs[0]} and {runs[1]} in "
        f"{format_count(mismatch.row_count, 'row')}. {hint}",
        details=f"The first is row {mismatch.first_row_index} of the input, counting from 0.",
        code="run_values_mismatch",
        column=name,
        runs=runs,
    )
