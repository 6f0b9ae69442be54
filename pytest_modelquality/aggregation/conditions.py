"""Selection of the rows of a batch that meet `where` conditions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ..config.checks import Condition
from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.columns import Column, Level
from ..data.date_parts import add_source_columns, parse_date_part
lazy from ..data import periods
lazy from ..data.equality import normalize_text, parse_number
lazy from ..data.time_parsing import parse_duration
lazy from .comparisons import evaluate_condition, is_date_literal, match_date_part


def filter_rows(batch: PredictionBatch, conditions: Sequence[Condition]) -> PredictionBatch:
    """Return the rows that meet all `conditions` and have a positive weight."""
    row_masks = [match_rows(batch, condition) for condition in conditions]
    if batch.weight is not None:
        row_masks.append(batch.weight > 0)
    if not row_masks:
        return batch
    row_mask = np.logical_and.reduce(row_masks)
    return batch if row_mask.all() else batch.take(np.flatnonzero(row_mask))


def find_unmatched_members(batch: PredictionBatch, conditions: Sequence[Condition]) -> frozenset[Condition]:
    """Return, as equalities, the values that an `in` condition lists and no row of `batch` has."""
    return frozenset(
        equality
        for condition in conditions
        if condition.operator == "in"
        for equality, row_indices in _iter_member_rows(batch, condition)
        if not len(row_indices)
    )


def collect_date_formats(
    batch: PredictionBatch, conditions: Sequence[Condition], columns: Iterable[str], binned_columns: Iterable[str]
) -> dict[str, frozenset[str]]:
    """Return the possible formats of each text feature that is read as dates by `conditions`, a date part or bins."""
    names = {name for name in (*columns, *(condition.column for condition in conditions)) if name not in batch.features}
    names = add_source_columns(names).union(binned_columns)
    for condition in conditions:
        if condition.column in batch.features and (column := batch.features[condition.column]).date_formats is not None:
            literals = filter(None, (condition.value, *condition.members))
            if any(is_date_literal(literal, column) for literal in literals):
                names.add(condition.column)
    date_formats = {name: batch.features[name].date_formats for name in names if name in batch.features}
    return {name: formats for name, formats in date_formats.items() if formats is not None}


def match_rows(batch: PredictionBatch, condition: Condition) -> Array:
    """Return the mask of the rows of `batch` that meet `condition`."""
    if not condition.members:
        column, evaluate = _resolve_column(batch, condition.column)
        return evaluate(column, condition)
    row_mask = np.zeros(len(batch), bool)
    for _, row_indices in _iter_member_rows(batch, condition):
        row_mask[row_indices] = True
    return row_mask if condition.operator == "in" else ~row_mask


def _resolve_column(batch: PredictionBatch, name: str) -> tuple[Column, Callable[[Column, Condition], Array]]:
    """Return the column that a condition on `name` reads, and the function that evaluates the condition on it."""
    part = None if name in batch.features or name in batch.column_roles else parse_date_part(name)
    column = batch.features.apply_date_format(batch.get_column(part.source if part else name))
    if part is None:
        return column, evaluate_condition
    codes, levels = periods.read_dates(column, part)
    return column._replace(values=codes, levels=levels), partial(match_date_part, part, levels)


def _iter_member_rows(batch: PredictionBatch, condition: Condition) -> Iterator[tuple[Condition, Array]]:
    """Yield the equality with each listed value of `condition`, and the indices of the rows that meet it."""
    column, evaluate = _resolve_column(batch, condition.column)
    row_indices = np.arange(len(batch))
    if column.is_text and not any(is_date_literal(text, column) or parse_duration(text) for text in condition.members):
        # One pass over the levels, which may be millions of ids, finds the few that each equality has to compare.
        keys, (codes, levels) = set(map(_compute_member_key, condition.members)), column.encode()
        row_indices = np.flatnonzero(np.array([_compute_member_key(level) in keys for level in levels], bool)[codes])
        codes, levels = column.take(row_indices).encode()
        column = column._replace(values=codes, levels=levels)
    for member in condition.members:
        equality = Condition(condition.column, "=", member)
        yield equality, row_indices[evaluate(column, equality)]


def _compute_member_key(level: Level) -> Level:
    number = parse_number(level)
    return normalize_text(level) if number is None and isinstance(level, str) else number
