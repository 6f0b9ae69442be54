"""Re-evaluation of the checks on repaired predictions. The results are evidence only, and change no outcome."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet
from ..checks.outcomes import CheckOutcome, ScopeOutcome, SegmentStatus, find_worst_status
from ..checks.runner import run_checks
from ..config.checks import OVERALL, RegressionCheck, Scope
from ..data.arrays import Array
from ..data.batch import CANDIDATE, ModelOutput, PredictionBatch
from ..metrics.definition import Unit
from ..reasons import Reason
from .findings import CheckCounterfactual, Counterfactual
from .inputs import DiagnosticInputs
lazy from .quantile_repair import repair_quantiles

_MAX_SAMPLE_RELATIVE_ERROR = 0.25  # Between a metric on the sample and on all rows.
_MAX_ROUNDING_RELATIVE_ERROR = 1e-12  # A repaired value below this fraction of the actual one is reported as 0.


class Repair(NamedTuple):
    """The output that the model would have without a fault."""

    reason: Reason  # What was changed.
    output: ModelOutput
    row_mask: Array | None = None  # The rows that have a repaired output; None for all.
    tradeoff: Reason | None = None

    @property
    def is_finite(self) -> bool:
        return all(values is None or np.isfinite(values).all() for values in (self.output.pred, self.output.score))


class CounterfactualEvaluator:
    """Runs the checks on the sample with another model output.

    Attributes:
        batch: The sample, weighted to represent all rows.
        violations: The outcomes to explain, by check index. Leak guards are excluded, and so are gaps between
            groups, which a worse model may narrow.
    """

    def __init__(self, inputs: DiagnosticInputs) -> None:
        self.inputs, self.batch = inputs, inputs.sample.to_weighted_batch()
        self.violations = {
            index: outcome
            for index, outcome in enumerate(inputs.outcomes)
            if outcome.is_violated and not (outcome.check.is_leak_guard or outcome.check.metric.definition.is_gap)
        }
        self._last_run: tuple[ModelOutput, Sequence[CheckOutcome]] | None = None

    @cached_property
    def failed_scopes(self) -> set[Scope]:
        """The scopes in which each violated check has its most severe segment status."""
        scopes: set[Scope] = set()
        for outcome in self.violations.values():
            worst_status = find_worst_status(outcome.all_outcomes)
            scopes |= {
                scoped.pool.scope if scoped.pool else scoped.evaluator.scope
                for scoped in outcome.all_outcomes
                if scoped.segment_statuses.max() == worst_status
            }
        return scopes

    @cached_property
    def sample_outcomes(self) -> Sequence[CheckOutcome]:
        """The outcomes on the sample, without a repair."""
        return self.inputs.outcomes if self.inputs.sample.is_complete else self._run_checks(self.batch.candidate)

    def is_representative(self, check_index: int) -> bool:
        """Return whether the sample reproduces a check's outcome. It does not for a sum or a very small segment."""
        actual, sampled = self.inputs.outcomes[check_index], self.sample_outcomes[check_index]
        if actual is sampled or not (actual.scope_outcomes and sampled.scope_outcomes):
            return actual.status == sampled.status
        if actual.check.scope.per or not (actual.is_violated and sampled.is_violated):
            return actual.is_violated == sampled.is_violated
        values = [outcome.scope_outcomes[0].values[0] for outcome in (actual, sampled)]
        return not abs(values[0] - values[1]) > _MAX_SAMPLE_RELATIVE_ERROR * np.abs(values).max()

    def compute_recovery(self, output: ModelOutput, row_mask: Array | None = None) -> float:
        """Return the largest fraction of a violated check's excess that `output` removes.

        A significant regression over all rows takes precedence, because a tight limit beside it is easy to satisfy.
        """
        before, after = self.sample_outcomes, self._run_checks(output, row_mask)
        regressed_indices = [index for index in self.violations if _has_regressed_overall(before[index])]
        return max(
            _compute_check_recovery(before[index], after[index]) for index in regressed_indices or self.violations
        )

    def is_fully_repaired(self, repair: Repair) -> bool:
        outcomes = self._run_checks(repair.output, repair.row_mask)
        return all(outcomes[index].status == "passed" for index in self.violations)

    def build_counterfactual(self, repair: Repair) -> Counterfactual:
        """Return the outcome that each check would have with `repair`."""
        sample, checks = self.inputs.sample, []
        for index, repaired in enumerate(self._run_checks(repair.output, repair.row_mask)):
            actual, is_violated = self.inputs.outcomes[index], index in self.violations
            status = repaired.status if self.is_representative(index) else None
            value = threshold = np.nan
            # A sample may not contain the worst segment.
            if (
                is_violated
                and status
                and repaired.scope_outcomes
                and (sample.is_complete or not actual.check.scope.per)
            ):
                value, threshold = _get_worst_value_and_threshold(actual, repaired.scope_outcomes[0])
            checks.append(CheckCounterfactual(actual.check, is_violated, actual.status, status, value, threshold))
        sample_size = None if sample.is_complete else len(sample.batch)
        return Counterfactual(repair.reason, tuple(checks), sample_size, repair.tradeoff)

    def _run_checks(self, output: ModelOutput, row_mask: Array | None = None) -> Sequence[CheckOutcome]:
        """Run the checks on the rows of `row_mask`. The result for the most recent `output` is cached."""
        if self._last_run and self._last_run[0] is output:
            return self._last_run[1]
        model, sample = self.inputs.model, self.inputs.sample
        baseline = self.inputs.baseline._replace(evaluators=None)  # Its own evaluators would ignore `output`.
        row_mask = np.ones(len(self.batch), bool) if row_mask is None else row_mask

        full_output = (
            repair_quantiles(self.batch, output) if self.batch.quantile_levels and output.score is None else output
        )

        def run_on_rows(batch: PredictionBatch, mask: Array) -> list[CheckOutcome]:
            batch = batch.with_output(CANDIDATE, full_output)
            batch = batch if mask.all() else batch.take(np.flatnonzero(mask))
            return run_checks(model, EvaluatorSet(batch, model.bins), baseline)

        outcomes = run_on_rows(self.batch, row_mask)
        if not sample.is_complete and sample.batch.weight is None and any(map(_is_undefined, outcomes)):
            # The weights come from sampling, so a metric without a weighted form can use the randomly drawn rows.
            fallbacks = run_on_rows(sample.batch, row_mask & ~sample.is_worst)
            outcomes = [
                fallback if _is_undefined(outcome) else outcome
                for outcome, fallback in zip(outcomes, fallbacks, strict=True)
            ]
        self._last_run = output, outcomes
        return outcomes


def _has_regressed_overall(outcome: CheckOutcome) -> bool:
    return isinstance(outcome.check, RegressionCheck) and any(
        scoped.evaluator.scope == OVERALL and scoped.segment_statuses[0] == SegmentStatus.FAILED
        for scoped in outcome.scope_outcomes
    )


def _is_undefined(outcome: CheckOutcome) -> bool:
    return not outcome.scope_outcomes or bool(np.isnan(outcome.scope_outcomes[0].values).all())


def _get_worst_value_and_threshold(actual: CheckOutcome, repaired: ScopeOutcome) -> tuple[float, float]:
    is_evaluated = repaired.segment_statuses != SegmentStatus.NOT_EVALUATED
    worst_index = np.where(is_evaluated, np.nan_to_num(repaired.excess, nan=np.inf), -np.inf).argmax()
    value = float(repaired.values[worst_index])
    rounding_error = _MAX_ROUNDING_RELATIVE_ERROR * abs(actual.scope_outcomes[0].values[0])
    if actual.check.metric.definition.unit == Unit.TARGET and abs(value) < rounding_error:
        value = 0.0
    return value, float(repaired.thresholds[worst_index])


def _compute_check_recovery(before: CheckOutcome, after: CheckOutcome) -> float:
    if not (before.is_violated and after.scope_outcomes) or after.reason:
        return 0.0
    excess_before = excess_after = 0.0
    for scope_before, scope_after in zip(before.all_outcomes, after.all_outcomes, strict=False):
        mask_before = scope_before.segment_statuses >= SegmentStatus.INCONCLUSIVE
        mask_after = scope_after.segment_statuses >= SegmentStatus.INCONCLUSIVE
        if len(mask_before) == len(mask_after):  # A segment within the margin of `does not regress` still has excess.
            mask_after |= mask_before
        excess_before += _sum_excess(scope_before, mask_before)
        excess_after += _sum_excess(scope_after, mask_after)
    if not 0 < excess_before < np.inf:
        return float(after.status == "passed" or excess_after < excess_before)
    return 1 - excess_after / excess_before


def _sum_excess(outcome: ScopeOutcome, segment_mask: Array) -> float:
    """Sum the excess of the selected segments, weighted by their size. An undefined value counts as infinite."""
    row_counts = outcome.evaluator.segments.row_counts
    excess = np.where(np.isnan(outcome.excess), np.inf, outcome.excess.clip(0))
    return float(np.sum(excess[segment_mask] * (row_counts[segment_mask] / row_counts.sum())))
