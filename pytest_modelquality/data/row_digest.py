"""The digests of baseline format 2: a fingerprint of the evaluation rows, and a digest of each feature column.

All are sums over rows of terms that depend on the row's key: the hash of its id or, without ids, of its index in the
whole input. Stored baselines hold them, so no change may alter their values.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..exceptions import ModelQualityError
from .arrays import Array
from .batch import PredictionBatch
from .columns import Column, Level
from .equality import normalize_text, parse_number
from .fingerprint import hash_ids, hash_levels
from .hashing import hash_texts, mix_hashes
from .parallel import map_row_slices
from .sketch import SKETCH_PATTERN, Sketch, compute_sketch
from .time_levels import TimeLevels

FINGERPRINT_PATTERN = rf"[0-9a-f]{{16}}(?:-{SKETCH_PATTERN}){{0,2}}"
_BLOCK_ROW_COUNT = 32_768  # The result does not depend on it.
_MODULUS = 2**64
_INDEX_SALT = np.uint64(0xD1342543DE82EF95)  # Distinguishes the row index 7 from the id 7.
_MISSING_KEY = np.uint64(0x7FF8_0000_0000_0000)
_MAX_FLOAT32_INTEGER = 2**24


class FeatureSums(NamedTuple):
    keyed: int  # Of each value with its row's key.
    unordered: int  # Of each value with its row's target, which no permutation of the rows changes.


class RowDigest(NamedTuple):
    """The digests of some rows. Those of disjoint parts of an input merge in any order."""

    hash_sum: int  # Of the row keys and any class labels.
    sketches: tuple[Sketch, ...]  # Of numeric targets and of weights, where present.
    features: Mapping[str, FeatureSums] = frozendict()
    unordered_row_sum: int = 0  # Of the target and all features of each row together.

    def merge(self, other: RowDigest) -> RowDigest:
        features = {
            name: FeatureSums(_add(sums.keyed, other_sums.keyed), _add(sums.unordered, other_sums.unordered))
            for name, sums in self.features.items()
            if (other_sums := other.features.get(name))
        }
        # Batches with different roles are rejected by the reader, with a better message.
        sketches = tuple(map(Sketch.merge, self.sketches, other.sketches, strict=False))
        row_sum = _add(self.unordered_row_sum, other.unordered_row_sum)
        return RowDigest(_add(self.hash_sum, other.hash_sum), sketches, features, row_sum)

    @property
    def fingerprint(self) -> str:
        """The text to store. Compare two with `is_same_fingerprint`."""
        return "-".join([f"{self.hash_sum:016x}", *map(str, self.sketches)])

    @property
    def feature_digests(self) -> dict[str, str]:
        return {name: f"{sums.keyed:016x}" for name, sums in self.features.items()}

    @property
    def unordered_feature_digests(self) -> dict[str, str]:
        return {name: f"{sums.unordered:016x}" for name, sums in self.features.items()}

    @property
    def unordered_row_digest(self) -> str:
        return f"{self.unordered_row_sum:016x}"


def is_same_fingerprint(first: str, second: str, row_count: int) -> bool:
    """Return whether two fingerprints of `row_count` rows differ by no more than rounding to 12 digits explains."""
    (first_hash, *first_sketches), (second_hash, *second_sketches) = first.split("-"), second.split("-")
    return (first_hash, len(first_sketches)) == (second_hash, len(second_sketches)) and all(
        Sketch.parse(first_sketch).is_close(Sketch.parse(second_sketch), row_count)
        for first_sketch, second_sketch in zip(first_sketches, second_sketches, strict=True)
    )


def compute_row_digest(batch: PredictionBatch, row_offset: int = 0, with_features: bool = False) -> RowDigest:
    """Digest the non-empty `batch`, whose first row has the index `row_offset` in the whole input."""
    if batch.ids is None:
        row_keys = mix_hashes(np.arange(row_offset, row_offset + len(batch), dtype=np.uint64) ^ _INDEX_SALT)
    else:
        row_keys = hash_ids(batch.ids)
    if batch.target.is_ranking:  # The same rows in other queries are another evaluation set.
        row_keys = mix_hashes(mix_hashes(row_keys) + hash_ids(batch.keys["query_id"]))
    has_one_label = batch.target.is_classification and not batch.output_names
    label_hashes = mix_hashes(hash_levels(batch.target.classes.names)) if has_one_label else None
    numeric_columns = [batch.y] if label_hashes is None else []
    if batch.weight is not None:
        numeric_columns.append(batch.weight)

    def digest_block(block: slice) -> RowDigest:
        keys = row_keys[block]
        hashes = keys if label_hashes is None else mix_hashes(keys + label_hashes[batch.y[block]])
        return RowDigest(int(hashes.sum()), tuple(sketch_values(values[block], keys) for values in numeric_columns))

    def sketch_values(values: Array, keys: Array) -> Sketch:
        if values.ndim == 1:
            return compute_sketch(values, keys)
        return compute_sketch(values.astype(np.float64).ravel(), hash_cells(keys[:, None], batch).ravel())

    block_row_count = max(_BLOCK_ROW_COUNT * len(batch) // batch.y.size, 1)
    digest = reduce(RowDigest.merge, map_row_slices(digest_block, len(batch), block_row_count))
    if not (with_features and batch.features):
        return digest
    target_hashes = mix_hashes(_get_number_keys(batch.y)) if label_hashes is None else label_hashes[batch.y]
    if batch.output_names:
        target_hashes = hash_cells(target_hashes, batch).sum(axis=1)
    row_hashes, features = target_hashes.copy(), {}
    for name in batch.features:
        with suppress(ModelQualityError):  # A column of lists or other objects has no digest.
            features[name] = _sum_feature(name, batch.features[name], row_keys, target_hashes, row_hashes)
    return digest._replace(features=features, unordered_row_sum=int(mix_hashes(row_hashes).sum()))


class StreamDigest:
    """Digests the consecutive batches of a whole input. `digest` is None until a batch has rows."""

    def __init__(self, with_features: bool) -> None:
        self.digest: RowDigest | None = None
        self._with_features, self._row_count = with_features, 0

    def update(self, batch: PredictionBatch) -> None:
        if len(batch):
            batch_digest = compute_row_digest(batch, self._row_count, self._with_features)
            self.digest = self.digest.merge(batch_digest) if self.digest else batch_digest
            self._row_count += len(batch)


def digest_features(batches: Iterable[PredictionBatch]) -> dict[str, str]:
    """Return the digest of each feature, over the consecutive `batches` of a whole input."""
    stream = StreamDigest(with_features=True)
    for batch in batches:
        stream.update(batch)
    return stream.digest.feature_digests if stream.digest else {}


def hash_row_contents(batch: PredictionBatch) -> Array:
    """Return a hash of each row's target and scalar features. No baseline stores it."""
    hashes = np.zeros(len(batch), np.uint64)
    for column in (batch.get_column("y_true"), *batch.features.get_scalar_columns().values()):
        keys = (
            _get_number_keys(column.values) if column.levels is None else _get_level_keys(column.levels)[column.values]
        )
        hashes = mix_hashes(hashes + keys)
    return hashes


def hash_cells(keys: Array, batch: PredictionBatch) -> Array:
    """Combine the 64-bit `keys` in each column with the name of that output of `batch`."""
    return mix_hashes(mix_hashes(keys) + mix_hashes(hash_levels(batch.output_names)))


def _sum_feature(name: str, column: Column, row_keys: Array, target_hashes: Array, row_hashes: Array) -> FeatureSums:
    """Return the sums of one column, and add its hashes to `row_hashes`."""
    level_keys = None if column.levels is None else _get_level_keys(column.levels)
    name_factor = mix_hashes(hash_texts([name])) | np.uint64(1)

    def sum_block(block: slice) -> tuple[int, int]:
        values = column.values[block]
        hashes = mix_hashes(_get_number_keys(values) if level_keys is None else level_keys[values])
        hashes ^= _INDEX_SALT  # Otherwise an id or a target and an equal feature value would be interchangeable.
        row_hashes[block] += hashes * name_factor
        return int(mix_hashes(hashes + row_keys[block]).sum()), int(mix_hashes(hashes + target_hashes[block]).sum())

    keyed_sums, unordered_sums = zip(*map_row_slices(sum_block, len(row_keys), _BLOCK_ROW_COUNT), strict=True)
    return FeatureSums(sum(keyed_sums) % _MODULUS, sum(unordered_sums) % _MODULUS)


@np.errstate(all="ignore")
def _get_number_keys(values: Array) -> Array:
    """Return 64-bit keys: integers are exact, and other numbers have the float32 precision that every format keeps."""
    floats = values.astype(np.float64, copy=False)
    rounded = floats.astype(np.float32).astype(np.float64) + 0.0
    keys = rounded.view(np.uint64)
    if (is_special := ~(np.abs(floats) <= _MAX_FLOAT32_INTEGER)).any():
        special = floats[is_special]
        special_keys = np.where(special == np.rint(special), special, rounded[is_special]).view(np.uint64)
        keys[is_special] = np.where(np.isnan(special), _MISSING_KEY, special_keys)
    return keys


def _get_level_keys(levels: Sequence[Level]) -> Array:
    """Return a key per level by value, so that 7 and "7", True and 1, and a missing value and "" are equal."""
    if isinstance(levels, TimeLevels):
        keys: Array = mix_hashes(levels.compute_utc_times().view(np.uint64)) + levels.nanoseconds.astype(np.uint64)
        keys[np.isnat(levels.times)] = _MISSING_KEY
        return keys
    texts = [normalize_text(level) if isinstance(level, str) else "" for level in levels]
    keys = mix_hashes(hash_texts(texts))
    numbers: dict[int, float] = {}
    for index, level in enumerate(levels):
        if level in ("", None):
            numbers[index] = np.nan
        elif (number := parse_number(level)) is not None and abs(number) <= sys.float_info.max:
            numbers[index] = number
    keys[list(numbers)] = _get_number_keys(np.array(list(numbers.values()), np.float64))
    return keys


def _add(first: int, second: int) -> int:
    return (first + second) % _MODULUS
