"""Fast hashing and grouping of arrays. Hashes are the same in every process and on every machine."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array
from .parallel import map_row_slices

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_SLOT_BITS = 16
_SAMPLE_SIZE = 4096
_BLOCK_SIZE = 65_536
_MAX_TABLE_ENTRIES_PER_ROW = 4
_MIN_REPEATED_FRACTION = 0.8  # If so many keys equal the next, as in sorted ids, only one per run is looked up.


def mix_hashes(keys: Array) -> Array:
    """Scramble 64-bit keys, as the SplitMix64 generator does."""
    mixed = keys.astype(np.uint64) + _GOLDEN_RATIO
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_strings(strings: Array) -> Array:
    """Return a 64-bit hash of each entry of a NumPy text array."""
    code_points = np.ascontiguousarray(strings).view(np.uint32).reshape(len(strings), strings.itemsize // 4)
    factors = mix_hashes(np.arange(code_points.shape[1])) | np.uint64(1)
    parts = map_row_slices(
        lambda block: np.einsum("ij,j->i", code_points[block], factors), len(strings), 4 * _BLOCK_SIZE
    )
    return np.concatenate([np.zeros(0, np.uint64), *parts])


def hash_texts(texts: Sequence[str]) -> Array:
    """Return the hashes of `hash_strings` without padding every text to the longest."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    factors = mix_hashes(np.arange(lengths.max(initial=0))) | np.uint64(1)
    ends = np.cumsum(lengths)
    hashes = np.empty(len(texts), np.uint64)
    start = 0
    while start < len(texts):
        offset = ends[start] - lengths[start]
        stop = max(start + 1, int(np.searchsorted(ends, offset + 16 * _BLOCK_SIZE)))
        block_lengths, block_ends = lengths[start:stop], ends[start:stop] - offset
        code_points = np.frombuffer("".join(texts[start:stop]).encode("utf-32-le", "surrogatepass"), "<u4")
        positions = np.arange(len(code_points)) - np.repeat(block_ends - block_lengths, block_lengths)
        prefix_sums = np.cumulative_sum(code_points * factors[positions], include_initial=True)
        hashes[start:stop] = prefix_sums[block_ends] - prefix_sums[block_ends - block_lengths]
        start = stop
    return hashes


def find_representative_rows(codes: Array, code_count: int) -> Array:
    """Return, for each code below `code_count`, the index of a row that has it, or -1."""
    row_indices = np.full(code_count, -1)
    for row_count in (min(len(codes), 256 * code_count), len(codes)):  # The first rows usually have every code.
        row_indices[codes[:row_count]] = np.arange(row_count)
        if row_count == len(codes) or row_indices.min() >= 0:
            break
    return row_indices


def factorize(keys: Array) -> tuple[Array, Array]:
    """Return dense codes from 0 for 64-bit `keys`, and for each code the index of a row that has it.

    `np.unique` would sort all rows. This indexes a table with small keys. It looks others up in a hash table of sampled
    keys, and sorts only the misses.
    """
    keys = keys.view(np.uint64)
    stride = len(keys) // _SAMPLE_SIZE + 1
    if stride > 1 and (max_key := int(keys.max())) < _MAX_TABLE_ENTRIES_PER_ROW * len(keys):
        row_indices = find_representative_rows(keys.view(np.int64), max_key + 1)
        is_used = row_indices >= 0
        return (np.cumsum(is_used) - 1).take(keys.view(np.int64)), row_indices[is_used]
    if stride > 1 and np.mean(keys[:-1:stride] == keys[1::stride]) > _MIN_REPEATED_FRACTION:
        starts = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
        run_codes, run_indices = factorize(keys[starts])
        return run_codes.repeat(np.diff(starts, append=len(keys))), starts[run_indices]
    if stride == 1:
        distinct_keys, row_indices = np.unique(keys, return_index=True)
        return np.searchsorted(distinct_keys, keys), row_indices
    # A constant stride would miss keys that repeat with a period, such as the times of many series.
    sample_rows = (mix_hashes(np.arange(_SAMPLE_SIZE)) % np.uint64(len(keys))).astype(np.intp)
    sampled_keys, sample_indices = np.unique(keys[sample_rows], return_index=True)
    table = np.zeros(1 << _SLOT_BITS, np.intp)
    table[_compute_slots(sampled_keys)] = np.arange(len(sampled_keys))
    codes = np.empty(len(keys), np.intp)
    misses_by_block = []
    for start in range(0, len(keys), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        table.take(_compute_slots(keys[block]), out=codes[block], mode="wrap")
        misses_by_block.append(start + np.flatnonzero(sampled_keys.take(codes[block]) != keys[block]))
    # A miss is either a key that the sample lacks, or a sampled key whose slot another one overwrote.
    miss_indices = np.concatenate(misses_by_block)
    missed_keys, first_indices, inverse = np.unique(keys[miss_indices], return_index=True, return_inverse=True)
    missed_codes = np.searchsorted(sampled_keys, missed_keys).clip(max=len(sampled_keys) - 1)
    is_new = sampled_keys[missed_codes] != missed_keys
    missed_codes[is_new] = len(sampled_keys) + np.arange(is_new.sum())
    codes[miss_indices] = missed_codes[inverse]
    return codes, np.concatenate([sample_rows[sample_indices], miss_indices[first_indices[is_new]]])


def _compute_slots(keys: Array) -> Array:
    hashes = keys * _GOLDEN_RATIO
    hashes >>= np.uint64(64 - _SLOT_BITS)
    return hashes.view(np.int64)
