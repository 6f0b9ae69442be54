"""Hashes of ids and labels, and the fingerprint of baseline format 1, which `row_digest` replaces in format 2.

Stored baselines depend on these, so no change may alter their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import override

import numpy as np

from ..formatting import format_literal
from .arrays import Array
from .batch import PredictionBatch
from .columns import Column, Level
from .hashing import hash_texts, mix_hashes
from .parallel import map_row_slices

_BLOCK_ROW_COUNT = 65_536  # The result does not depend on it.
_MODULUS = 2**64
_BASE = 0xD1342543DE82EF95
_DROPPED_BITS = 20  # The last digits differ between machines, and after a round trip through a text file.


@dataclass(frozen=True)
class Fingerprint:
    """A sum of row hashes. Without row ids it `is_ordered`: each hash is multiplied by a power of its row index."""

    hash_sum: int
    row_count: int
    is_ordered: bool

    def append(self, other: Fingerprint) -> Fingerprint:
        """Return the fingerprint of these rows followed by the rows of `other`."""
        factor = pow(_BASE, self.row_count, _MODULUS) if self.is_ordered else 1
        hash_sum = (self.hash_sum + factor * other.hash_sum) % _MODULUS
        return Fingerprint(hash_sum, self.row_count + other.row_count, self.is_ordered)

    @override
    def __str__(self) -> str:
        return f"{self.hash_sum:016x}"


def compute_fingerprint(batch: PredictionBatch) -> Fingerprint:
    """Hash the targets, weights and row ids of `batch`."""
    label_hashes = hash_levels(batch.target.classes.names) if batch.target.is_classification else None
    id_hashes = None if batch.ids is None else hash_ids(batch.ids)
    is_ordered = id_hashes is None
    powers = np.cumprod(np.full(min(_BLOCK_ROW_COUNT, len(batch)), _BASE, np.uint64))

    def hash_block(block: slice) -> Fingerprint:
        hashes = mix_hashes(_round_bits(batch.y[block]) if label_hashes is None else label_hashes[batch.y[block]])
        if batch.weight is not None:
            hashes = mix_hashes(hashes + _round_bits(batch.weight[block]))
        terms = hashes * powers[: len(hashes)] if id_hashes is None else mix_hashes(hashes + id_hashes[block])
        return Fingerprint(int(terms.sum()), len(hashes), is_ordered)

    block_fingerprints = map_row_slices(hash_block, len(batch), _BLOCK_ROW_COUNT)
    return reduce(Fingerprint.append, block_fingerprints, Fingerprint(0, 0, is_ordered))


def hash_ids(ids: Column) -> Array:
    """Return one hash per row. 7, 7.0 and "7" are the same id, as they would be in a file."""
    if ids.levels is not None:
        return mix_hashes(hash_levels(ids.levels))[ids.values]
    if ids.values.dtype.kind == "i":
        return mix_hashes(ids.values.view(np.uint64))
    is_integer = (ids.values == np.floor(ids.values)) & (np.abs(ids.values) < 2.0**63)
    integers = np.where(is_integer, ids.values, 0).astype(np.int64)
    return mix_hashes(np.where(is_integer, integers, ids.values.view(np.int64)))


def hash_levels(levels: Sequence[Level]) -> Array:
    """Hash each level's text. An integer, or its canonical text, hashes to its own value."""
    texts = [format_literal(int(level) if isinstance(level, bool) else level) for level in levels]
    hashes = mix_hashes(hash_texts(texts))
    for index, text in enumerate(texts):
        if text.removeprefix("-").isdecimal() and len(text) < 21 and str(int(text)) == text:
            hashes[index] = int(text) % _MODULUS
    return hashes


def _round_bits(floats: Array) -> Array:
    """Return the bit patterns of `floats`, rounded to drop `_DROPPED_BITS`."""
    bits: Array = (floats + 0.0).view(np.uint64)  # The addition copies, and turns -0.0 into 0.0.
    bits += np.uint64(1 << (_DROPPED_BITS - 1))
    bits >>= np.uint64(_DROPPED_BITS)
    return bits
