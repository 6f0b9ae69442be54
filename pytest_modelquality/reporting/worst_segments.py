"""Selection of the segments that the result of a check describes."""

import math
from typing import NamedTuple

import numpy as np

from ..checks.outcomes import CheckOutcome, ScopeOutcome, SegmentStatus, find_worst_status


class SegmentOutcome(NamedTuple):
    """One segment of a check. An undefined value is None."""

    scope_outcome: ScopeOutcome
    segment_index: int
    status: SegmentStatus
    value: float | None
    limit: float | None
    reference_value: float | None
    excess: float

    @property
    def is_grouped(self) -> bool:
        """Return False for the segment that holds all rows of the check."""
        return _is_grouped(self.scope_outcome)


def _is_grouped(outcome: ScopeOutcome) -> bool:
    return bool(outcome.evaluator.scope.per or outcome.pool)


def is_overall_redundant(outcome: CheckOutcome) -> bool:
    """Return whether a check with `per` evaluated all rows too, with no worse status than a segment has."""
    if not (outcome.check.scope.per and (overall := outcome.ungrouped_outcome)):
        return False
    segment_status = find_worst_status(filter(_is_grouped, outcome.all_outcomes))
    return outcome.reason is not None or find_worst_status([overall]) <= segment_status


def omit_redundant_overall(outcome: CheckOutcome) -> CheckOutcome:
    """Return the outcome to describe. A check with `per` is about its segments, unless all rows decide its status."""
    if not is_overall_redundant(outcome):
        return outcome
    return outcome._replace(scope_outcomes=tuple(filter(_is_grouped, outcome.scope_outcomes)))


def count_segments(outcome: CheckOutcome, status: SegmentStatus) -> int:
    return sum(int((scope_outcome.segment_statuses == status).sum()) for scope_outcome in outcome.all_outcomes)


def find_worst_segments(outcome: CheckOutcome, status: SegmentStatus, max_count: int) -> list[SegmentOutcome]:
    """Return the segments with `status`, worst first. All rows together come before any other."""
    scope_outcomes = outcome.all_outcomes
    indices_by_scope = [np.flatnonzero(scope_outcome.segment_statuses == status) for scope_outcome in scope_outcomes]
    scope_indices = np.repeat(np.arange(len(scope_outcomes)), [len(indices) for indices in indices_by_scope])
    segment_indices = np.concatenate(indices_by_scope)
    excess = np.concatenate([scope_outcomes[index].excess[indices] for index, indices in enumerate(indices_by_scope)])
    order = np.lexsort((-excess, np.array(list(map(_is_grouped, scope_outcomes)))[scope_indices]))[:max_count]
    return [
        read_segment(scope_outcomes[scope_index], segment_index, status)
        for scope_index, segment_index in zip(
            scope_indices[order].tolist(), segment_indices[order].tolist(), strict=True
        )
    ]


def read_segment(outcome: ScopeOutcome, index: int, status: SegmentStatus) -> SegmentOutcome:
    value, limit = _to_optional(outcome.values.item(index)), _to_optional(outcome.thresholds.item(index))
    reference_value = None if outcome.references is None else _to_optional(outcome.references.item(index))
    return SegmentOutcome(outcome, index, status, value, limit, reference_value, outcome.excess.item(index))


def _to_optional(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
