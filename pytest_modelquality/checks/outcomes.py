"""The outcome of a check, segment by segment."""

import math
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

from ..aggregation.estimates import GroupedEstimate
from ..aggregation.evaluator import GroupedEvaluator
from ..config.checks import Check, Scope
from ..data.arrays import Array
from ..exceptions import ModelQualityError
from ..metrics.definition import MetricDefinition
from ..reasons import Reason
from ..results import Status


class SegmentStatus(IntEnum):
    """The outcome in one segment, in order of severity."""

    NOT_EVALUATED = 0
    PASSED = 1
    INCONCLUSIVE = 2  # Over the margin, but neither significant nor large.
    FAILED = 3


class Tolerance(NamedTuple):
    """Increases of the loss, as fractions of the baseline's loss."""

    margin: float  # An increase up to this passes.
    large_increase: float  # An increase above this and `margin` needs little or no statistical evidence to fail.


class RegressionRule(NamedTuple):
    """The parameters with which `does not regress` is evaluated."""

    definition: MetricDefinition  # With the range that the baseline's values imply, for a custom score.
    absolute_margin: float  # In the metric's units. It is added to the margin of each tolerance.
    overall: Tolerance
    segment: Tolerance
    small_segment: Tolerance
    segment_count: int  # The number of evaluated segments, between which each significance level is divided.
    min_row_count: int  # A segment with fewer rows is evaluated only in a pool.


class LostLead(NamedTuple):
    """The evidence that a model within the margin lost too much of the baseline's lead over the dummy."""

    fraction: float
    dummy_value: float


class SegmentPool(NamedTuple):
    """The segments of one scope that are too small to be evaluated, which `does not regress` evaluates as one."""

    scope: Scope
    segment_count: int


class ScopeOutcome(NamedTuple):
    """The outcome in each segment of one scope. Every array has one element per segment, NaN where undefined."""

    evaluator: GroupedEvaluator
    values: Array
    thresholds: Array
    references: Array | None  # The baseline's or the dummy's values, if the check refers to them.
    # The distance from the threshold, positive on the failing side. For `does not regress`, the relative loss increase.
    excess: Array
    segment_statuses: Array  # `SegmentStatus` values.
    # From a segment's index, why its value is undefined or, if that is defined, why its reference value is.
    get_undefined_reason: Callable[[int], Reason]
    loss_definition: MetricDefinition | None = None  # For `does not regress`: what `excess` was computed with.
    lost_lead: LostLead | None = None  # Set if that is why the ungrouped scope failed.
    pool: SegmentPool | None = None  # Set if the evaluator's only segment is a pool.


class CheckOutcome(NamedTuple):
    check: Check
    status: Status
    # One per check or, under `anywhere`, one for all rows followed by one per feature column.
    # For `does not regress` with `per`, one for the segments followed by one for all rows.
    scope_outcomes: tuple[ScopeOutcome, ...] = ()
    excluded_columns: tuple[str, ...] = ()  # The features that `anywhere` could not group by.
    reason: Reason | None = None  # Why no segment was evaluated.
    is_baseline_missing: bool = False
    rule: RegressionRule | None = None
    is_accepted: bool = False  # --model-quality-accept turned a failure into a warning.
    pooled_outcomes: tuple[ScopeOutcome, ...] = ()  # One per scope that has a `SegmentPool`.

    @property
    def all_outcomes(self) -> tuple[ScopeOutcome, ...]:
        """Return the outcomes of the scopes, followed by those of the pools."""
        return self.scope_outcomes + self.pooled_outcomes

    @property
    def is_violated(self) -> bool:
        """Return whether the check was evaluated, and failed or warned."""
        return self.status in ("failed", "warned") and self.reason is None

    @property
    def needs_acceptance(self) -> bool:
        """Return whether the model failed against the baseline, which only `--model-quality-accept` allows."""
        return self.check.requires_baseline and self.is_regression and self.status == "failed"

    @property
    def is_regression(self) -> bool:
        """Return whether the model itself is why the check did not pass, so that a reviewer can accept it."""
        return self.is_violated or (self.reason is not None and self.reason.code == "groups_lost")

    @property
    def ungrouped_outcome(self) -> ScopeOutcome | None:
        """Return the outcome for all rows of the check as one segment, or None if they were not evaluated together."""
        return next((outcome for outcome in self.scope_outcomes if not outcome.evaluator.scope.per), None)

    @property
    def error(self) -> ModelQualityError | None:
        """Return the exception behind the status "error"."""
        return self.reason.parameters.get("error") if self.reason else None


def find_worst_status(scope_outcomes: Iterable[ScopeOutcome]) -> SegmentStatus:
    return SegmentStatus(max(outcome.segment_statuses.max() for outcome in scope_outcomes))


def build_reason_lookup(estimate: GroupedEstimate, reference: GroupedEstimate) -> Callable[[int], Reason]:
    """Return `ScopeOutcome.get_undefined_reason` for a model's estimate and the one that it is compared with."""
    return lambda index: (estimate if math.isnan(estimate.values[index]) else reference).get_reason(index)
