"""Detection of a ranker's faults. Only the order within each query matters, so all work on ranks within queries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...data.batch import ModelOutput
from ...inference.student_t import compute_t_critical
from ...reasons import Reason
from ..candidates import LOW_RECOVERY, CandidateCause
from ..context import DiagnosticContext
from ..counterfactuals import Repair
from ..weighted_statistics import RowWeights

_MIN_TIED_QUERY_FRACTION = 0.97
_ALPHA = 0.001  # One-sided.
_MAX_RANDOM_CONCORDANCE = 0.12  # Without a baseline, the whole confidence interval must be within this of 0.
_MAX_RANDOM_CONCORDANCE_FRACTION = 0.25  # Of the baseline's.
_MIN_SEGMENT_CHI_SQUARED = 25.0
_MAX_SEGMENT_FRACTION = 0.6
_MIN_INSIDE_OUTSIDE_MOVEMENT_RATIO = 2.0


class _QueryMean(NamedTuple):
    value: float
    half_width: float  # Of the confidence interval at `_ALPHA`. Infinite for fewer than two queries.


class _Queries:
    """The queries of a context. One is informative if its relevances differ."""

    def __init__(self, context: DiagnosticContext) -> None:
        _, first_rows, self._codes, self._sizes = np.unique(
            context.batch.keys["query_id"].get_hash_keys(), return_index=True, return_inverse=True, return_counts=True
        )
        self._target_ranks = self.compute_ranks(context.y)
        self._ideal_sums = self.sum_by_query(self._target_ranks**2)
        self.is_informative = self._ideal_sums > 0
        self._weights = context.weights.values[first_rows]

    def sum_by_query(self, row_values: Array) -> Array:
        return np.bincount(self._codes, row_values)

    def compute_ranks(self, values: Array) -> Array:
        """Return each row's midrank within its query, centered and scaled to the range from -0.5 to 0.5."""
        keys = self._codes * len(values) + np.unique(values, return_inverse=True)[1]
        _, key_indices, tie_sizes = np.unique(keys, return_inverse=True, return_counts=True)
        midranks, centers = tie_sizes.cumsum() - tie_sizes / 2, self._sizes.cumsum() - self._sizes / 2
        return np.asarray((midranks[key_indices] - centers[self._codes]) / self._sizes[self._codes])

    def compute_concordances(self, output: ModelOutput) -> Array:
        """Return a rank correlation per query: 1 for the ideal order, 0 on average by chance, and -1 if reversed."""
        return self.sum_by_query(self.compute_ranks(output.require_score()) * self._target_ranks) / self._ideal_sums

    def estimate_mean(self, query_values: Array) -> _QueryMean:
        """Return the weighted mean over the informative queries."""
        if (query_count := np.count_nonzero(self.is_informative)) < 2:
            return _QueryMean(np.nan, np.inf)
        weights, values = RowWeights(self._weights[self.is_informative]), query_values[self.is_informative]
        standard_error = weights.std(values) / np.sqrt(weights.effective_row_count - 1)
        return _QueryMean(weights.mean(values), compute_t_critical(query_count - 1, _ALPHA) * standard_error)


def detect_tied_scores(context: DiagnosticContext) -> CandidateCause | None:
    """Detect scores that are constant within each query, even if they differ between queries."""
    queries = _Queries(context)
    is_tied = queries.sum_by_query(np.abs(queries.compute_ranks(context.candidate.require_score()))) == 0
    if not (queries.is_informative.any() and is_tied[queries.is_informative].mean() >= _MIN_TIED_QUERY_FRACTION):
        return None
    return CandidateCause(Reason("tied_scores", {"is_exact": is_tied.all() and not context.is_sampled}))


def detect_reversed_ranking(context: DiagnosticContext) -> CandidateCause | None:
    queries = _Queries(context)
    concordance = queries.estimate_mean(queries.compute_concordances(context.candidate))
    if not concordance.value + concordance.half_width < 0:
        return None
    repair = Repair(Reason("negate"), context.candidate.map(np.negative))
    return CandidateCause(Reason("reversed_ranking"), repair, LOW_RECOVERY)


def detect_random_ranking(context: DiagnosticContext) -> CandidateCause | None:
    """Detect an order that is no better than chance, if there are enough queries to show that."""
    queries = _Queries(context)
    concordances = queries.compute_concordances(context.candidate)
    value, half_width = queries.estimate_mean(concordances)
    is_random = abs(value) + half_width < _MAX_RANDOM_CONCORDANCE
    if context.baseline:
        loss = queries.estimate_mean(queries.compute_concordances(context.baseline) - concordances)
        is_random = loss.value > loss.half_width and value < _MAX_RANDOM_CONCORDANCE_FRACTION * (value + loss.value)
    return CandidateCause(Reason("random_ranking")) if is_random and abs(value) < half_width else None


def detect_reranked_segment(
    context: DiagnosticContext, find_pattern: Callable[[DiagnosticContext], Reason | None]
) -> CandidateCause | None:
    """Detect a segment of queries or of items whose ranks differ from the baseline's far more than the others do."""
    if context.baseline is None:
        return None
    queries, weights = _Queries(context), context.weights
    ranks, baseline_ranks = (
        queries.compute_ranks(output.require_score()) for output in (context.candidate, context.baseline)
    )
    movements = np.abs(ranks - baseline_ranks)
    segment = context.find_segment(movements) if movements.any() else None
    if not (segment and segment.explained_variance * weights.effective_row_count > _MIN_SEGMENT_CHI_SQUARED):
        return None
    row_mask, row_counts = segment.row_mask, context.represented_row_counts
    inside, outside = (weights.select(mask).mean(movements[mask]) for mask in (row_mask, ~row_mask))
    if not (weights.mean(row_mask) < _MAX_SEGMENT_FRACTION and inside > _MIN_INSIDE_OUTSIDE_MOVEMENT_RATIO * outside):
        return None
    size = {"row_count": row_counts[row_mask].sum(), "fraction": row_counts[row_mask].sum() / row_counts.sum()}
    pattern = find_pattern(context.take(np.flatnonzero(row_mask)))
    parameters = {
        "conditions": segment.conditions,
        "size": Reason("estimated_size" if context.is_sampled else "exact_size", size),
        "inside": inside,
        "outside": outside,
        "inner": pattern and Reason("inner_pattern", {"pattern": pattern}),
    }
    repair = context.repair_rows(row_mask)
    return CandidateCause(Reason("reranked_segment", parameters), repair, segment=segment.conditions)
