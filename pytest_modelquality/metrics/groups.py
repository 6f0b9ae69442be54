"""Vectorized work on rows that are sorted by group.

NumPy cannot sort or accumulate ragged groups, but groups of equal size stack into a matrix with one group per row.
A formula therefore works along the last axis and runs once per distinct group size, of which n rows have fewer than
sqrt(2n). Unlike one sort over all rows, this costs a single group nothing, and no group's rounding affects another.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..data.arrays import Array
from ..data.parallel import map_row_slices

_ROWS_PER_TASK = 65_536
_MIN_THREADED_ROWS = 300_000
_MIN_PACKED_SORT_SIZE = 8192


def reduce_groups(
    reduce: Callable[..., Array], offsets: Array, *columns: Array | None, group_mask: Array | None = None
) -> Array:
    """Return one value per group, from `reduce` applied to the `columns` as matrices of shape (groups, size).

    A column that is None is passed as None. Groups outside `group_mask` are skipped, and their value is NaN.
    """
    if len(offsets) == 2 and (group_mask is None or group_mask[0]):
        return reduce(*(None if column is None else column[np.newaxis] for column in columns))
    values = np.full(len(offsets) - 1, np.nan)
    selected_groups = np.arange(len(values)) if group_mask is None else np.flatnonzero(group_mask)
    chunks = split_groups(np.diff(offsets)[selected_groups], _ROWS_PER_TASK)

    @np.errstate(all="ignore")
    def reduce_chunks(chunk_slice: slice) -> None:
        for chunk in chunks[chunk_slice]:
            for group_indices, row_index in iter_group_matrices(offsets, selected_groups[chunk]):
                values[group_indices] = reduce(*(None if column is None else column[row_index] for column in columns))

    map_row_slices(reduce_chunks, len(chunks), 1 if offsets[-1] > _MIN_THREADED_ROWS else len(chunks))
    return values


def transform_groups(transform: Callable[..., Array], offsets: Array, *columns: Array | None) -> Array:
    """Return one value per row, from `transform` applied to the `columns` as in `reduce_groups`."""
    if len(offsets) == 2:
        return np.asarray(transform(*(None if column is None else column[np.newaxis] for column in columns))[0])
    values = np.empty(offsets[-1])
    for _, row_index in iter_group_matrices(offsets, np.arange(len(offsets) - 1)):
        values[row_index] = transform(*(None if column is None else column[row_index] for column in columns))
    return values


def iter_group_matrices(offsets: Array, selected_groups: Array) -> Iterator[tuple[Array, Array | tuple[None, slice]]]:
    """Yield, per distinct size, the indices of the groups and the index that selects their rows as a matrix."""
    if not len(selected_groups):
        return
    sizes = offsets[selected_groups + 1] - offsets[selected_groups]
    order = np.argsort(sizes, kind="stable")
    for group_indices in np.split(selected_groups[order], np.flatnonzero(np.diff(sizes[order])) + 1):
        starts = offsets[group_indices]
        size = offsets[group_indices[0] + 1] - starts[0]
        if len(starts) == 1:  # A view, to avoid a copy.
            yield group_indices, (np.newaxis, slice(starts[0], starts[0] + size))
        else:
            yield group_indices, starts[:, np.newaxis] + np.arange(size)


def average_groups(offsets: Array, values: Array, weight: Array | None) -> Array:
    """Return each group's weighted mean of `values`."""
    starts = offsets[:-1]
    if weight is None:
        return np.asarray(np.add.reduceat(values, starts, dtype=float) / np.diff(offsets))
    weight = weight / repeat_groups(np.maximum.reduceat(weight, starts), offsets)
    return np.asarray(np.add.reduceat(values * weight, starts) / np.add.reduceat(weight, starts))


def repeat_groups(group_values: Array, offsets: Array) -> Array:
    """Return, for each row, the value of its group."""
    return group_values.repeat(np.diff(offsets), axis=0)


def get_row_groups(offsets: Array) -> Array:
    """Return each row's group index."""
    return repeat_groups(np.arange(len(offsets) - 1), offsets)


def select_groups(offsets: Array, group_indices: Array) -> tuple[Array, Array]:
    """Return the row indices of the groups at `group_indices`, and the offsets of the groups among those rows."""
    starts = offsets[group_indices]
    selected_offsets = np.cumulative_sum(offsets[group_indices + 1] - starts, include_initial=True)
    shifts = repeat_groups(starts - selected_offsets[:-1], selected_offsets)
    return shifts + np.arange(len(shifts)), selected_offsets


def split_groups(sizes: Array, chunk_size: int) -> list[Array]:
    """Return the group indices in chunks of about `chunk_size` rows. A chunk has few distinct `sizes`."""
    order = np.argsort(sizes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(sizes[order].cumsum() // chunk_size)) + 1)


def sort_within_groups(values: Array, offsets: Array) -> Array:
    """Return the row indices that sort `values` within each group."""
    order = np.arange(len(values))
    for _, row_index in iter_group_matrices(offsets, np.arange(len(offsets) - 1)):
        order[row_index] = order[row_index].take(sort_matrix(values[row_index])[0])
    return order


def sort_flat_indices(values: Array) -> Array:
    """Return the indices for `values.take` that sort each row of the matrix. This is faster than `take_along_axis`."""
    return _flatten_indices(np.argsort(values))


def sort_matrix(values: Array) -> tuple[Array, Array]:
    """Return the result of `sort_flat_indices`, and the sorted matrix.

    A sort is several times faster than an argsort, so the index replaces the last bits of each float. A stable sort,
    which is fast on nearly sorted values, then orders those that differ only in these bits.
    """
    if values.dtype == np.float64 and values.size >= _MIN_PACKED_SORT_SIZE:
        index_mask = (1 << (values.shape[1] - 1).bit_length()) - 1
        keys = np.bitwise_and(values.view(np.int64), ~index_mask, order="C")
        keys |= np.arange(values.shape[1])
        keys.view(np.float64).sort()
        if np.isfinite(keys.view(np.float64)[:, -1]).all():  # An infinity becomes NaN, whose bits are not kept.
            keys &= index_mask
            order = _flatten_indices(keys)
            sorted_values = values.take(order, mode="wrap")  # This mode skips the bounds check.
            if (sorted_values[:, 1:] < sorted_values[:, :-1]).any():
                correction = _flatten_indices(np.argsort(sorted_values, kind="stable"))
                return order.take(correction), sorted_values.take(correction)
            return order, sorted_values
    return (order := sort_flat_indices(values)), values.take(order)


def _flatten_indices(order: Array) -> Array:
    """Convert the column indices in the matrix `order` to flat indices, in place."""
    if len(order) > 1:
        order += np.arange(0, order.size, order.shape[1])[:, np.newaxis]
    return order


def restore_order(sorted_values: Array, order: Array) -> Array:
    """Return the matrix whose `take(order)` is `sorted_values`."""
    values = np.empty(order.size, sorted_values.dtype)
    values[order] = sorted_values
    return values.reshape(order.shape)


def find_run_ends(sorted_values: Array) -> Array:
    """Return a mask of the last element of each run of equal values, in each row of the matrix."""
    is_run_end = np.empty(sorted_values.shape, bool)
    is_run_end[:, -1] = True
    np.not_equal(sorted_values[:, 1:], sorted_values[:, :-1], out=is_run_end[:, :-1])
    return is_run_end


def sum_below(sorted_weight: Array, is_run_end: Array) -> Array:
    """Return, in each row of a sorted matrix, the weight of the lower values plus half of that of the equal ones."""
    cumulative_weight = sorted_weight.cumsum(axis=1)
    if is_run_end.all():
        cumulative_weight -= sorted_weight / 2
        return cumulative_weight
    run_stops = np.flatnonzero(is_run_end) + 1
    run_starts = np.append(0, run_stops[:-1])
    weight_below_runs = cumulative_weight.take(run_starts) - sorted_weight.take(run_starts)
    run_sums = weight_below_runs / 2 + cumulative_weight.take(run_stops - 1) / 2
    return np.asarray(run_sums.repeat(run_stops - run_starts).reshape(is_run_end.shape))


def find_unit_offsets(offsets: Array, row_clusters: Array | None) -> Array:
    """Return the offsets of the groups among the sampling units, which are the clusters or else the rows."""
    if row_clusters is None:
        return offsets
    return np.append(np.minimum.reduceat(row_clusters, offsets[:-1]), row_clusters.max() + 1)


def count_class_units(class_indices: Array, offsets: Array, row_clusters: Array | None) -> Array:
    """Return, by group and class, the number of rows or, given each row's cluster index, of clusters with the class."""
    class_count, row_groups = max(int(class_indices.max()) + 1, 2), get_row_groups(offsets)
    if row_clusters is not None:
        keys = np.sort(row_clusters * class_count + class_indices)  # Several times faster than `np.unique`.
        is_last = find_run_ends(keys[np.newaxis])[0]
        class_indices, row_groups = keys[is_last] % class_count, row_groups[is_last]
    counts = np.bincount(row_groups * class_count + class_indices, minlength=(len(offsets) - 1) * class_count)
    return counts.reshape(-1, class_count)
