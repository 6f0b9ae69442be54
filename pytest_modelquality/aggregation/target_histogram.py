"""A mergeable summary of a regressor's targets, of bounded size, from which the dummy's value is computed."""

from collections.abc import Sequence

import numpy as np

from ..config.checks import Scope
from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelKey, PredictionBatch
from .conditions import filter_rows

# A request for this model makes a stream accumulate a `TargetHistogram`, where one for DUMMY would retain all rows.
HISTOGRAM_DUMMY = ModelKey("histogram dummy", CANDIDATE.pred_role, CANDIDATE.score_role)
MAX_BIN_COUNT = 8192


class TargetHistogram:
    """The weight and the mean of the scope's targets, in bins of targets whose leading bits are equal.

    It keeps as many bits as `MAX_BIN_COUNT` allows. So it is exact for up to that many distinct targets, an outlier
    costs one bin, and the bins depend neither on the order of the rows nor on their division into batches.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.means: Array = np.empty(0)
        self.weights: Array = np.empty(0)
        self._keys: Array = np.empty(0, np.uint64)  # The bits of one target per bin.
        self._dropped_bit_count = 0

    def update(self, batch: PredictionBatch) -> None:
        batch = filter_rows(batch, self.scope.where)
        part, keys = TargetHistogram(self.scope), batch.y.view(np.uint64)
        if batch.weight is None:
            keys, weights = np.sort(keys), np.ones(len(keys))
        else:
            order = np.argsort(keys)
            keys, weights = keys[order], batch.weight[order]
        part._set_bins(keys, keys.view(np.float64), weights)
        self.merge([part])

    def merge(self, others: Sequence[TargetHistogram]) -> None:
        """Add the targets of `others`, without modifying them."""
        parts = [self, *others]
        keys = np.concatenate([part._keys for part in parts])
        means, weights = np.concatenate([(part.means, part.weights) for part in parts], axis=1)
        self._dropped_bit_count = max(part._dropped_bit_count for part in parts)
        order = np.argsort(keys)
        self._set_bins(keys[order], means[order], weights[order])

    @np.errstate(all="ignore")
    def _set_bins(self, sorted_keys: Array, values: Array, weights: Array) -> None:
        if not len(sorted_keys):
            return
        differing_bits = sorted_keys[1:] ^ sorted_keys[:-1]
        if len(differing_bits) >= MAX_BIN_COUNT:
            largest_merged_difference = int(np.partition(differing_bits, -MAX_BIN_COUNT)[-MAX_BIN_COUNT])
            self._dropped_bit_count = max(self._dropped_bit_count, largest_merged_difference.bit_length())
        starts = np.append(0, np.flatnonzero(differing_bits >> np.uint64(self._dropped_bit_count)) + 1)
        self._keys, self.weights = sorted_keys[starts], np.add.reduceat(weights, starts)
        self.means = np.add.reduceat(weights * values, starts) / self.weights
