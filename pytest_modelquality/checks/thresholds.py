"""Evaluation of checks with a comparison operator. No statistical test applies to them."""

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.requests import DUMMY
from ..baselines.provider import BaselineProvider
from ..config.checks import Check, ThresholdCheck
from ..config.model_config import ModelConfig
from ..data.arrays import Array
from ..data.batch import BASELINE, ModelKey, build_reference_key
from ..metrics.definition import Unit
from .outcomes import ScopeOutcome, SegmentStatus, build_reason_lookup

ROUNDING_TOLERANCE = 1e-12  # Relative.
_SCORE_UNITS = (Unit.PROPORTION, Unit.EXPLAINED_VARIANCE, Unit.EXPLAINED_LOSS, Unit.CORRELATION)


def get_reference_key(reference: str) -> ModelKey:
    """Return the model that a check calls `reference`."""
    return {"baseline": BASELINE, "dummy": DUMMY}.get(reference) or build_reference_key(reference)


def get_min_row_count(check: ThresholdCheck, model: ModelConfig) -> int:
    """Return `min_rows`, which does not apply to rows that the check lists by their ids."""
    id_columns = model.input_options.columns.get("row_id", ())
    id_names = ("row_id", *id_columns) if len(id_columns) == 1 else ("row_id",)
    lists_ids = any(condition.operator == "in" and condition.column in id_names for condition in check.scope.where)
    return 1 if lists_ids else max(model.min_rows, 1)


@np.errstate(all="ignore")
def run_threshold_check(
    check: ThresholdCheck, evaluator: GroupedEvaluator, baseline: BaselineProvider, min_row_count: int
) -> ScopeOutcome:
    """Compare each segment's value with its threshold. A segment below `min_row_count` is not evaluated."""
    estimate, limit = evaluator.compute(check.metric), check.limit
    if limit.reference is None:
        reference_estimate, references, thresholds = estimate, None, np.full(len(estimate.values), limit.amount)
    else:
        if check.requires_baseline:
            reference_estimate = baseline.get_estimate(evaluator, check.metric)
        else:
            reference_estimate = evaluator.compute(check.metric, get_reference_key(limit.reference))
        references = reference_estimate.values
        thresholds = limit.compute_thresholds(references)
    is_passed = is_satisfied(check, estimate.values, thresholds, references)
    statuses = np.where(is_passed, SegmentStatus.PASSED, SegmentStatus.FAILED)
    if evaluator.scope.per or (evaluator.scope.where and not check.scope.anywhere):
        statuses[evaluator.segments.row_counts < min_row_count] = SegmentStatus.NOT_EVALUATED
    excess = compute_excess(check, estimate.values, thresholds)
    get_reason = build_reason_lookup(estimate, reference_estimate)
    return ScopeOutcome(evaluator, estimate.values, thresholds, references, excess, statuses, get_reason)


def compute_rounding_tolerance(check: Check, *operands: Array) -> Array:
    """Return the difference that floating-point rounding alone can cause. A score is rounded on the scale of 1."""
    min_magnitude = 1.0 if check.metric.definition.unit in _SCORE_UNITS else 0.0
    magnitudes: Array = np.abs(operands).max(axis=0, initial=min_magnitude)
    return ROUNDING_TOLERANCE * magnitudes


def compute_excess(check: Check, values: Array, thresholds: Array) -> Array:
    """Return each value's distance from its threshold, positive on the failing side."""
    return values - thresholds if check.is_upper_bound else thresholds - values


def is_satisfied(check: Check, values: Array, thresholds: Array, references: Array | None) -> Array:
    """Return a mask of the values that meet their threshold. It is false where either is undefined.

    `references` are the values from which `thresholds` were computed, or None for a fixed limit.
    """
    excess = compute_excess(check, values, thresholds)
    operands = [thresholds] if references is None else [thresholds, references]
    tolerance = compute_rounding_tolerance(check, *operands)
    if isinstance(check, ThresholdCheck) and check.is_strict:
        # A computed threshold is itself rounded, so a value within the tolerance counts as equal to it.
        return np.isfinite(thresholds) & (excess < (0 if references is None else -tolerance))
    return np.isfinite(thresholds) & (excess <= tolerance)
