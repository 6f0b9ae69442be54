"""The data of the error tables: the worst rows and the confusion matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..aggregation.segment_rows import select_segment_rows
from ..checks.outcomes import CheckOutcome, ScopeOutcome, SegmentStatus
from ..config.checks import Check, Condition, Scope
from ..data.batch import CANDIDATE
from .findings import Confusions, WorstRows
from .inputs import DiagnosticInputs
from .row_losses import rank_rows

_MAX_WORST_ROW_COUNT = 5


class FailingSegment(NamedTuple):
    """The rows of a violated check that the error tables describe."""

    check: Check
    scope: Scope
    segment_index: int  # Among the segments of `scope`.
    conditions: tuple[Condition, ...]  # The check's filter, followed by those that select the segment.


def find_explained_outcome(outcomes: Sequence[CheckOutcome]) -> CheckOutcome:
    """Return the first failed check or, if none failed, the first that warned. Prefer one that errors can explain."""
    violations = (outcome for outcome in outcomes if outcome.is_violated)
    return min(violations, key=lambda outcome: (outcome.status != "failed", not _depends_on_errors(outcome.check)))


def _depends_on_errors(check: Check) -> bool:
    """Return False for a check that the worst rows do not explain, such as a gap between groups or a leak guard."""
    definition = check.metric.definition
    return not (definition.is_gap or definition.better == "neither" or definition.is_model_check or check.is_leak_guard)


def find_failing_segment(outcomes: Sequence[CheckOutcome]) -> FailingSegment:
    """Return the worst segment of the explained check."""
    outcome = find_explained_outcome(outcomes)

    def find_worst(scope_outcome: ScopeOutcome) -> tuple[int, bool, float, int]:
        """Return a sort key that ends in the index of the worst segment. Only `per` prefers a segment to all rows."""
        status, is_grouped = int(scope_outcome.segment_statuses.max()), bool(scope_outcome.evaluator.scope.per)
        indices = np.flatnonzero(scope_outcome.segment_statuses == status)
        excess = np.nan_to_num(scope_outcome.excess[indices], nan=-np.inf)
        return status, is_grouped == bool(outcome.check.scope.per), float(excess.max()), int(indices[excess.argmax()])

    worst = max(outcome.scope_outcomes, key=find_worst)
    status, _, _, index = find_worst(worst)
    if status < SegmentStatus.INCONCLUSIVE:  # Only a pool of small segments is violated.
        worst, index = outcome.ungrouped_outcome or worst, 0
    return FailingSegment(outcome.check, worst.evaluator.scope, index, worst.evaluator.segments.get_row_filter(index))


def find_worst_rows(inputs: DiagnosticInputs) -> WorstRows | None:
    """Return the rows of the failing segment that cost the check's metric most, or None if no row has a loss."""
    segment, sample, schema = find_failing_segment(inputs.outcomes), inputs.sample, inputs.evaluators.schema
    if not _depends_on_errors(segment.check):
        return None
    metric = segment.check.metric
    is_paired = segment.check.requires_baseline and schema.has_baseline_for(metric)
    evaluator = inputs.evaluators[segment.scope]
    batch = select_segment_rows(sample.batch, evaluator.segments, segment.segment_index)
    losses = rank_rows(batch, metric, is_paired and batch.baseline is not None) if len(batch) else None
    is_exact = sample.is_complete or bool(losses and losses.is_generic and not segment.conditions)
    all_rows = inputs.evaluators.batch if not is_exact and evaluator.has_rows else None
    if all_rows is not None:
        batch, is_exact = select_segment_rows(all_rows, evaluator.segments, segment.segment_index), True
        losses = rank_rows(batch, metric, is_paired)
    if losses is None or not len(row_indices := np.flatnonzero(~np.isnan(losses.ranks))):
        return None
    ranks = losses.ranks[row_indices]
    if len(ranks) > _MAX_WORST_ROW_COUNT:  # Avoids sorting all rows.
        row_indices = row_indices[ranks >= np.partition(ranks, -_MAX_WORST_ROW_COUNT)[-_MAX_WORST_ROW_COUNT]]
    row_indices = row_indices[np.argsort(-losses.ranks[row_indices], kind="stable")[:_MAX_WORST_ROW_COUNT]]
    terms = None if losses.terms is None else losses.terms[row_indices]
    return WorstRows(batch.take(row_indices), segment.conditions, is_exact, metric, terms, is_paired)


def count_confusions(inputs: DiagnosticInputs) -> Confusions | None:
    """Return the confusion matrix of the failing segment, or None without one predicted label per row."""
    schema = inputs.evaluators.schema
    if not schema.target.is_classification or schema.target.is_multilabel or "y_pred" not in schema.roles:
        return None
    segment = find_failing_segment(inputs.outcomes)
    cells = inputs.evaluators[segment.scope].confusion_cells
    cell_mask = cells.segment_indices == segment.segment_index
    class_count = len(cells.classes.names)
    keys, key_indices = np.unique(
        (cells.true_classes * class_count + cells.predicted_classes[CANDIDATE])[cell_mask], return_inverse=True
    )
    counts = zip(keys.tolist(), np.bincount(key_indices, cells.weights[cell_mask]).tolist(), strict=True)
    return Confusions(cells.classes, {divmod(key, class_count): count for key, count in counts}, segment.conditions)
