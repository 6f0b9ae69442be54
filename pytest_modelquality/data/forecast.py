"""What the roles `series_id`, `time` and `cutoff` imply: the horizon, the rows' identity and the sampling units."""

from dataclasses import replace

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_count, format_list
from .arrays import Array, reject_rows
from .batch import PredictionBatch
from .columns import Column
from .forecast_times import compute_horizon, parse_times, to_time_axis, validate_same_kind
from .row_ids import combine_id_parts
from .target import FORECAST_ROLES, HORIZON_KEY, TIME_BLOCK_KEY

MIN_SERIES_CLUSTER_COUNT = 10  # With fewer series, contiguous blocks of time are the clusters.
# A block has to be much longer than the errors' autocorrelation. docs/benchmarks.md has the error rates.
_TIMES_PER_BLOCK = 100
_MIN_BLOCK_COUNT, _MAX_BLOCK_COUNT = 5, 30


def add_time_keys(batch: PredictionBatch, date_format: str | None) -> PredictionBatch:
    """Return the whole input `batch` with parsed times, with `horizon` and, if it has no row_id, with its own."""
    keys = dict(batch.keys)
    if "time" not in keys:
        if "cutoff" in keys:
            raise ModelQualityError(
                "cutoff needs the role time: the time that each row forecasts.", code="missing_role"
            )
        return batch
    keys |= {role: parse_times(keys[role], role, date_format) for role in ("time", "cutoff") if role in keys}
    if "cutoff" in keys:
        _validate_cutoffs(keys["time"], keys["cutoff"])
        keys[HORIZON_KEY] = compute_horizon(keys["time"], keys["cutoff"])
    batch = replace(batch, keys=keys)
    if batch.ids is not None:
        return batch
    id_parts = _get_identity_columns(batch)
    return replace(batch, ids=combine_id_parts(id_parts.values(), date_format), id_parts=id_parts)


def _get_identity_columns(batch: PredictionBatch) -> dict[str, Column]:
    return {role: batch.keys[role] for role in FORECAST_ROLES if role in batch.keys}


def _validate_cutoffs(time: Column, cutoff: Column) -> None:
    times, cutoffs = to_time_axis(time), to_time_axis(cutoff)
    validate_same_kind(times, "time", cutoffs, "cutoff")
    if (is_seen := times.values <= cutoffs.values).any():
        codes, levels = time.encode()
        hint = "cutoff is the last time that the model saw, so these rows are not forecasts."
        values = np.array(levels, object)[codes]
        reject_rows("time", values, is_seen, "not after cutoff", hint, code="time_not_after_cutoff")


def validate_unique_forecasts(batch: PredictionBatch, has_row_ids: bool) -> None:
    """Raise if two rows of one run forecast the same time of a series from the same cutoff.

    With `has_row_ids` and `time` alone, the rows are dated records, and not a series.
    """
    columns = _get_identity_columns(batch)
    if "time" not in columns or (has_row_ids and len(columns) == 1):
        return
    ids = combine_id_parts(columns.values(), None) if has_row_ids or batch.ids is None else batch.ids
    sorted_ids = np.sort(ids.values)
    if not len(duplicates := sorted_ids[1:][sorted_ids[1:] == sorted_ids[:-1]]):
        return
    row_indices = np.flatnonzero(ids.values == duplicates[0])[:2]
    example = replace(batch, ids=ids, id_parts=columns).take(row_indices).get_id_values()[0]
    missing_roles = [role for role in FORECAST_ROLES if role not in columns]
    hint = "Each forecast must occur once. For several models, use one column each; for several runs, run_id."
    if missing_roles:
        hint = f"If they differ in {format_list(missing_roles, conjunction='or')}, give that role too."
    if len(columns) == 1:
        hint += " If they are dated records and not a series, give row_id."
    raise ModelQualityError(
        f"The {format_list(columns)} of {format_count(len(duplicates), 'row')} "
        f"{'repeats' if len(columns) == 1 else 'repeat'} those of another. {hint}",
        details=f"For example, rows {row_indices[0]} and {row_indices[1]} are both ({example}).",
        code="duplicate_forecasts",
        duplicate_count=len(duplicates),
    )


def get_series_codes(batch: PredictionBatch) -> Array:
    """Return a small non-negative integer for each row's series."""
    series = batch.keys.get("series_id")
    return np.zeros(len(batch), np.intp) if series is None else series.encode_sparse()[0]


def add_clusters(batch: PredictionBatch) -> PredictionBatch:
    """Return `batch` with its series or, if they are too few, blocks of time as the clusters, unless it has some."""
    if batch.clusters is not None:
        return batch
    series, time = batch.keys.get("series_id"), batch.keys.get("time")
    series_count = np.count_nonzero(np.bincount(get_series_codes(batch)))
    if time is None or series_count >= MIN_SERIES_CLUSTER_COUNT:
        return replace(batch, clusters=series)
    blocks = _assign_time_blocks(to_time_axis(time).values)
    if blocks.max() + 1 < min(series_count, _MIN_BLOCK_COUNT):  # There are even fewer times than series.
        return replace(batch, clusters=series)
    return replace(batch, clusters=Column(blocks), keys={**batch.keys, TIME_BLOCK_KEY: Column(blocks)})


def _assign_time_blocks(times: Array) -> Array:
    """Return each row's index among contiguous blocks with equally many distinct `times`."""
    distinct_times, ranks = np.unique(times, return_inverse=True)
    block_count = min(max(len(distinct_times) // _TIMES_PER_BLOCK, _MIN_BLOCK_COUNT), _MAX_BLOCK_COUNT)
    return np.asarray(ranks * min(block_count, len(distinct_times)) // len(distinct_times), np.int64)
