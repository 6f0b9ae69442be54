"""Pairing of the current rows with a baseline's, by a hash of each row's id and target.

Stored baselines hold these hashes, so no change may alter their values.
"""

from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.batch import PredictionBatch
from ..data.fingerprint import hash_ids, hash_levels
from ..data.hashing import mix_hashes
from ..data.row_digest import hash_cells
from ..data.sketch import MAX_ROUNDING_ULPS

_DROPPED_BITS = 20  # A target is hashed to about 10 significant digits.
_FRACTION_TOLERANCE = 1e-12


class RowMatch(NamedTuple):
    """The shared rows, in the current order: `current_indices[i]` is paired with `baseline_indices[i]`."""

    current_indices: Array
    baseline_indices: Array
    added_indices: Array
    baseline_row_count: int

    @property
    def shared_count(self) -> int:
        return len(self.current_indices)

    @property
    def added_count(self) -> int:
        return len(self.added_indices)

    @property
    def removed_count(self) -> int:
        return self.baseline_row_count - self.shared_count

    @property
    def is_complete(self) -> bool:
        return not (self.added_count or self.removed_count)

    def reaches_overlap(self, min_overlap: float) -> bool:
        """Return whether some rows are shared, and at least the fraction `min_overlap` of the baseline's."""
        shared_fraction = self.shared_count / self.baseline_row_count
        return self.shared_count > 0 and shared_fraction >= min_overlap - _FRACTION_TOLERANCE


def hash_rows(batch: PredictionBatch, ulp_offset: int = 0) -> Array:
    """Hash each row's target with its id or, without ids, its index.

    `ulp_offset` is added to the magnitude of a numeric target before it is rounded.
    """
    if batch.output_names:
        targets = hash_cells(np.sign(batch.y).astype(np.int64), batch).sum(axis=1)
        if not batch.target.is_classification:
            # One weighted mean per row is rounded, because each output could cross a boundary in another direction.
            divisors = np.arange(len(batch.output_names)) + len(batch.output_names)
            magnitudes = np.asarray((np.abs(batch.y).view(np.int64) // divisors).sum(axis=1))
            targets += mix_hashes(_round_magnitudes(magnitudes, ulp_offset))
    elif batch.target.is_classification:
        targets = hash_levels(batch.target.classes.names)[batch.y]
    else:
        cells = _round_magnitudes(np.abs(batch.y).view(np.int64), ulp_offset)
        targets = np.where(batch.y < 0, -cells, cells)
    keys = mix_hashes(np.arange(len(batch))) if batch.ids is None else hash_ids(batch.ids)
    if batch.target.is_ranking:  # A row that moved to another query is not shared.
        keys = mix_hashes(mix_hashes(keys) + hash_ids(batch.keys["query_id"]))
    hashes = mix_hashes(mix_hashes(mix_hashes(targets)) + keys)
    if batch.weight is not None:
        hashes ^= batch.weight == 0  # Setting a row's weight to zero removes it from every metric.
    return hashes


def _round_magnitudes(magnitudes: Array, ulp_offset: int) -> Array:
    """Round the bit patterns of non-negative floats."""
    return np.asarray((np.maximum(magnitudes + ulp_offset, 0) + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS)


def match_rows(batch: PredictionBatch, baseline_hashes: Array) -> RowMatch:
    """Find the rows of `batch`, whose ids are unique, among the `hash_rows` of a baseline."""
    order = np.argsort(baseline_hashes)
    sorted_hashes, baseline_indices = baseline_hashes[order], np.full(len(batch), -1)
    # A target that was rewritten with fewer digits may have crossed a rounding boundary, so both sides are looked up.
    for ulp_offset in (0,) if batch.target.is_classification else (-MAX_ROUNDING_ULPS, MAX_ROUNDING_ULPS):
        row_indices = np.flatnonzero(baseline_indices < 0)
        hashes = hash_rows(batch, ulp_offset)[row_indices]
        sorted_indices = np.minimum(np.searchsorted(sorted_hashes, hashes), len(order) - 1)
        is_found = sorted_hashes[sorted_indices] == hashes
        baseline_indices[row_indices[is_found]] = order[sorted_indices[is_found]]
    is_shared = baseline_indices >= 0
    return RowMatch(np.flatnonzero(is_shared), baseline_indices[is_shared], np.flatnonzero(~is_shared), len(order))
