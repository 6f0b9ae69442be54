"""The grouped jackknife, with buckets that depend on the rows' values and not on their order."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.hashing import mix_hashes
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric, UndefinedMetricError
from ..metrics.groups import (
    count_class_units,
    find_unit_offsets,
    get_row_groups,
    repeat_groups,
    sort_within_groups,
)
from ..metrics.terms import MetricInput
lazy from .cluster_robust import ClusterInfluences

# Maps subsets, given as row indices, to their values. It may raise an error for an undefined value, or return NaN.
type SubsetStatistic = Callable[[Iterable[Array]], Array]
# The same for subsets that are concatenated and delimited by offsets. An undefined value is NaN.
type GroupedStatistic = Callable[[Array, Array], Array]

BUCKET_COUNT = 24
MIN_BUCKET_COUNT = 3
STACKED_ROW_COUNT = 262_144  # Subsets of about this many rows in total are evaluated in one call.
MIN_BUCKET_UNITS = 100  # Per class, for the statistic to be computed on one bucket alone.
_MAX_STRATIFIED_CLASSES = 20
_RELATIVE_ROUNDING_ERROR = 1e-12


class Buckets(NamedTuple):
    unit_buckets: Array  # The bucket index of each sampling unit.
    bucket_count: int
    are_large: bool  # The statistic of one bucket estimates that of all rows.


class GroupedBuckets(NamedTuple):
    """The fields of `Buckets` for several groups."""

    unit_buckets: Array
    bucket_counts: Array
    are_large: Array


def assign_buckets(metric: BoundMetric, inputs: Sequence[MetricInput], row_clusters: Array | None = None) -> Buckets:
    """Return `assign_group_buckets` for a single group."""
    buckets = assign_group_buckets(metric, inputs, np.array([0, len(inputs[0])]), row_clusters)
    return Buckets(buckets.unit_buckets, buckets.bucket_counts.item(), buckets.are_large.item())


def assign_group_buckets(
    metric: BoundMetric, inputs: Sequence[MetricInput], offsets: Array, row_clusters: Array | None
) -> GroupedBuckets:
    """Partition each group's sampling units pseudo-randomly, and independently of the other groups.

    Args:
        inputs: The rows, for one model or for both models of a paired statistic.
        offsets: As in `GroupedRowFormula`.
        row_clusters: Likewise. The indices must not depend on the row order. None makes rows the units.
    """
    unit_offsets = find_unit_offsets(offsets, row_clusters)
    unit_counts, unit_starts = np.diff(unit_offsets), unit_offsets[:-1]
    positions = np.arange(unit_offsets[-1]) - repeat_groups(unit_starts, unit_offsets)
    tie_breakers, effective_fractions = [], np.ones(len(unit_counts))
    if row_clusters is not None:
        row_indices = _select_representative_rows(metric, inputs, offsets, row_clusters)
        inputs, tie_breakers = [rows.take(row_indices) for rows in inputs], [positions]
        # Buckets of very unequal clusters are not interchangeable, and count as fewer units (Kish's formula).
        square_sums = np.add.reduceat(np.square(np.bincount(row_clusters)), unit_starts)
        effective_fractions = np.square(np.diff(offsets)) / square_sums / unit_counts
    units, columns = inputs[0], [*_select_columns(metric, inputs), *tie_breakers]
    order = _sort_rows(columns, unit_offsets)
    seeds = _compute_seeds((columns[0], units.y), unit_offsets)
    hashes = mix_hashes(positions + repeat_groups(seeds << 30, unit_offsets))
    has_many_classes = np.maximum.reduceat(units.y, unit_starts) >= _MAX_STRATIFIED_CLASSES
    stratum_sizes = np.where(has_many_classes, unit_counts, count_smallest_classes(units, unit_offsets))
    # A user's metric may be a total, which one bucket does not estimate.
    are_large = metric.definition.is_builtin & (effective_fractions * stratum_sizes >= MIN_BUCKET_UNITS * BUCKET_COUNT)
    unit_buckets = np.empty(len(order), np.uint8)
    unit_buckets[order] = hashes % np.uint64(BUCKET_COUNT)
    if not are_large.all():  # Assign buckets round-robin, stratified by class.
        order = order[sort_within_groups(hashes, unit_offsets)]
        if units.target.is_classification:
            keys = get_row_groups(unit_offsets) * (int(units.y.max()) + 1) + units.y[order]
            order = order[np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")]
        is_stratified = repeat_groups(~are_large, unit_offsets)
        unit_buckets[order[is_stratified]] = positions[is_stratified] % BUCKET_COUNT
    return GroupedBuckets(unit_buckets, np.minimum(unit_counts, BUCKET_COUNT), are_large)


def count_smallest_classes(rows: MetricInput, offsets: Array, row_clusters: Array | None = None) -> Array:
    """Return each group's number of sampling units of its rarest true class, or of all units for regression."""
    if not rows.target.is_classification:
        return np.diff(find_unit_offsets(offsets, row_clusters))
    unit_counts = count_class_units(rows.y, offsets, row_clusters)
    return np.asarray(unit_counts.min(axis=1, where=unit_counts > 0, initial=len(rows)))


def _select_representative_rows(
    metric: BoundMetric, inputs: Sequence[MetricInput], offsets: Array, row_clusters: Array
) -> Array:
    """Return the index of each cluster's first row by value, among those of its rarest class."""
    rows, columns = inputs[0], list(_select_columns(metric, inputs))
    if rows.target.is_classification:
        columns.insert(0, count_class_units(rows.y, offsets, None)[get_row_groups(offsets), rows.y])
    order = _sort_rows(columns, offsets)
    first_positions = np.full(row_clusters.max() + 1, len(order))
    np.minimum.at(first_positions, row_clusters[order], np.arange(len(order)))
    return np.asarray(order[first_positions])


def _select_columns(metric: BoundMetric, inputs: Sequence[MetricInput]) -> Iterator[Array]:
    """Yield the columns that the metric reads, outputs first. Rows that are equal in all are interchangeable."""
    rows, roles = inputs[0], metric.definition.roles
    if metric.definition.reads_baseline:
        inputs = [rows, rows.with_output(rows.get_baseline())]
    scores = [model_rows.output.score for model_rows in inputs if "y_score" in roles]
    predictions = [model_rows.output.pred for model_rows in inputs if "y_pred" in roles]
    extra_arrays = [values for role, values in sorted(rows.extra_roles.items()) if role in roles]
    for array in (*scores, *predictions, rows.y, *extra_arrays, rows.weight):
        if array is not None:
            yield from array.reshape(len(rows), -1).T
    for column in (rows.columns[name] for name in sorted(metric.columns)):
        yield column.get_hash_keys() if column.levels is None else column.rank_levels()[column.values]


def _sort_rows(columns: Sequence[Array], offsets: Array) -> Array:
    """Return each group's lexicographic order. Unlike `np.lexsort`, this sorts only tied rows by a later column."""
    order = sort_within_groups(columns[0], offsets)
    values = columns[0][order]
    is_tied = values[1:] == values[:-1]  # Between each row in `order` and the next.
    is_tied[offsets[1:-1] - 1] = False
    for column in columns[1:]:
        if not is_tied.any():
            break
        values = column[order]
        if not (is_tied & (values[1:] != values[:-1])).any():
            continue
        tied_indices = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
        groups = np.append(0, np.cumsum(~is_tied))[tied_indices]
        by_value = np.argsort(values[tied_indices].astype(str) if values.dtype == object else values[tied_indices])
        # A stable sort of small integers is a radix sort.
        by_group = np.argsort(groups.astype(np.min_scalar_type(groups[-1]))[by_value], kind="stable")
        source_indices = tied_indices[by_value[by_group]]
        order[tied_indices], values[tied_indices] = order[source_indices], values[source_indices]
        is_tied &= values[1:] == values[:-1]
    return order


@np.errstate(all="ignore")
def _compute_seeds(columns: Sequence[Array], offsets: Array) -> Array:
    """Hash each group's mean magnitudes, rounded so that floating-point noise in the predictions keeps the seed.

    With a constant seed, all samples of one size would get the same partition of their ranks, and the same bias.
    """
    first_means, second_means = (
        (np.add.reduceat(np.abs(column), offsets[:-1], dtype=float) / np.diff(offsets)).tolist() for column in columns
    )
    return np.array([zlib.crc32(b"%.4g %.4g" % means) for means in zip(first_means, second_means, strict=True)])


def compute_jackknife_error(statistic: SubsetStatistic, buckets: Buckets, row_units: Array) -> tuple[float, float]:
    """Return the result of `summarize_buckets` for a single group.

    Args:
        statistic: The metric, or the difference between two models.
        buckets: Large buckets are evaluated one at a time, which is cheaper than leaving each out.
        row_units: The index of each row's sampling unit.
    """
    row_buckets, bucket_count, are_large = buckets.unit_buckets[row_units], buckets.bucket_count, buckets.are_large
    if bucket_count < MIN_BUCKET_COUNT:
        return math.nan, 1
    row_masks = (row_buckets == bucket if are_large else row_buckets != bucket for bucket in range(bucket_count))
    try:
        values = statistic(map(np.flatnonzero, row_masks))
    except UndefinedMetricError, ModelQualityError:
        return math.nan, 1
    errors, degrees_of_freedom = summarize_buckets(values[:, np.newaxis], np.array([bucket_count]), np.array(are_large))
    return errors.item(), degrees_of_freedom.item()


def evaluate_buckets(
    statistic: GroupedStatistic, offsets: Array, row_buckets: Array, are_large: Array, is_selected: Array
) -> Array:
    """Return the statistic by bucket and group: of a large bucket alone, and otherwise without the bucket.

    The result is NaN outside `is_selected`, which has the same shape and must not select an empty subset.
    """
    values, row_is_large = np.full(is_selected.shape, np.nan), repeat_groups(are_large, offsets)
    step = max(STACKED_ROW_COUNT // len(row_buckets), 1)
    for buckets in np.split(np.arange(BUCKET_COUNT, dtype=np.uint8), range(step, BUCKET_COUNT, step)):
        bucket_indices, group_indices = np.nonzero(is_selected[buckets])
        if not len(group_indices):
            continue
        row_masks = (row_buckets == buckets[:, np.newaxis]) == row_is_large
        row_masks &= is_selected[buckets].repeat(np.diff(offsets), axis=1)
        row_indices = [np.flatnonzero(row_mask) for row_mask in row_masks]
        sizes = np.array([np.diff(indices.searchsorted(offsets)) for indices in row_indices])[is_selected[buckets]]
        subset_values = statistic(np.concatenate(row_indices), np.cumulative_sum(sizes, include_initial=True))
        values[buckets[bucket_indices], group_indices] = subset_values
    return values


def compute_jackknife_errors(
    statistic: GroupedStatistic, buckets: GroupedBuckets, offsets: Array, row_clusters: Array | None
) -> tuple[Array, Array]:
    """Return the result of `summarize_buckets` for the groups that `buckets` were assigned to."""
    unit_buckets, bucket_counts, are_large = buckets
    row_buckets = unit_buckets if row_clusters is None else unit_buckets[row_clusters]
    is_selected = (np.arange(BUCKET_COUNT)[:, np.newaxis] < bucket_counts) & (bucket_counts >= MIN_BUCKET_COUNT)
    values = evaluate_buckets(statistic, offsets, row_buckets, are_large, is_selected)
    return summarize_buckets(values, bucket_counts, are_large)


@np.errstate(all="ignore")
def summarize_buckets(values: Array, bucket_counts: Array, are_large: Array) -> tuple[Array, Array]:
    """Return each group's standard error, or NaN if it is undefined, and its degrees of freedom.

    `values` is the statistic by bucket and group. A group has only the first `bucket_counts` buckets.
    """
    is_used = np.arange(len(values))[:, np.newaxis] < bucket_counts
    values = np.where(is_used, values, 0)
    deviations = np.where(is_used, values - values.sum(axis=0) / bucket_counts, 0)
    norms = np.hypot.reduce(deviations)
    errors = norms * np.sqrt((bucket_counts - 1) / bucket_counts) / np.where(are_large, bucket_counts - 1, 1)
    # Satterthwaite's approximation: a variance that comes from one or two buckets is less certain.
    concentrations = np.square(np.square(deviations / norms)).sum(axis=0) - 1 / bucket_counts
    degrees_of_freedom = 2 / np.maximum(concentrations, 2 / (bucket_counts - 1))
    special_cases = [~np.isfinite(values).all(axis=0), norms <= _RELATIVE_ROUNDING_ERROR * np.abs(values).max(axis=0)]
    return (
        np.select(special_cases, [np.nan, 0], errors),
        np.select(special_cases, [1, bucket_counts - 1], degrees_of_freedom),
    )


def compute_bucket_influences(
    statistic: GroupedStatistic, offsets: Array, row_ranks: Array
) -> ClusterInfluences | None:
    """Return the influences of buckets that all groups share, or None if a statistic is undefined without one.

    `row_ranks` has the rank of each row's cluster among all clusters.
    """
    row_buckets, is_used = row_ranks % BUCKET_COUNT, np.zeros((BUCKET_COUNT, len(offsets) - 1), bool)
    is_used[row_buckets, get_row_groups(offsets)] = True
    if (bucket_counts := is_used.sum(axis=0)).min() < 2:
        return None
    values = evaluate_buckets(statistic, offsets, row_buckets, np.zeros(len(bucket_counts), bool), is_used)
    if not np.isfinite(values[is_used]).all():
        return None
    influences = (values.mean(axis=0, where=is_used) - values) * (1 - 1 / bucket_counts)
    buckets, group_indices = np.nonzero(is_used)
    return ClusterInfluences(buckets, group_indices, influences[is_used])
