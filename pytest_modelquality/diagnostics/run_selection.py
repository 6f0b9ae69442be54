"""Selection of the one training run that the diagnosis and the plots examine.

The mean of several runs' predictions would be an ensemble, whose errors are smaller than those of any run.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet, compute_values_by_run
from ..checks.loss_scale import to_loss
from ..checks.outcomes import CheckOutcome, ScopeOutcome
from ..checks.runner import run_checks
from ..checks.thresholds import compute_excess
from ..data.arrays import Array
from ..data.batch import BASELINE, PredictionBatch
from ..data.runs import get_runs, select_outputs
from ..results import MIN_PUBLIC_ROW_COUNT
from .inputs import DiagnosticInputs


class RunSelection(NamedTuple):
    """A run of each model, and the evidence on which the model's was selected."""

    run_index: int = 0
    baseline_run_index: int = 0
    outcome: CheckOutcome | None = None  # The violated check that decided the selection, if there is one.
    values: tuple[float, ...] = ()  # Each run's value in that check's worst segment.
    is_segment: bool = False  # That segment is not all rows.
    is_public: bool = False  # It has enough rows for `values` to be posted in public.

    def select_evaluators(self, evaluators: EvaluatorSet) -> EvaluatorSet:
        """Return evaluators for the same rows with only the selected runs."""
        batch = evaluators.batch
        return evaluators if batch is None else EvaluatorSet(self._select_outputs(batch), evaluators.bins)

    def _select_outputs(self, batch: PredictionBatch) -> PredictionBatch:
        baseline_runs = get_runs(batch, BASELINE)
        baseline = baseline_runs[self.baseline_run_index] if baseline_runs else None
        return select_outputs(batch, get_runs(batch)[self.run_index], baseline, self.run_index)


@np.errstate(all="ignore")
def select_runs(outcomes: Sequence[CheckOutcome]) -> RunSelection:
    """Select runs in the worst segment of the first failed check or, if none failed, of the first that warned.

    The model's run is the best of those that are no better than the mean: a typical run if all share a fault, and the
    faulty one if it alone raises the mean. The baseline's run is the one closest to its mean.
    """
    violations = [outcome for outcome in outcomes if outcome.is_violated]
    if not violations:
        return RunSelection()
    outcome = min(violations, key=lambda outcome: outcome.status != "failed")
    scope_outcome = max(outcome.all_outcomes, key=lambda scope_outcome: scope_outcome.segment_statuses.max())
    evaluator, check, segment_index = scope_outcome.evaluator, outcome.check, _find_worst_segment(scope_outcome)
    values, baseline_run_index = compute_values_by_run(evaluator, check.metric)[:, segment_index], 0
    if evaluator.schema.has_baseline_for(check.metric):
        baseline_values = compute_values_by_run(evaluator, check.metric, BASELINE)[:, segment_index]
        baseline_run_index = int(np.abs(baseline_values - baseline_values.mean()).argmin())
    losses = to_loss(scope_outcome.loss_definition, values) if scope_outcome.loss_definition else None
    excess = compute_excess(check, values, values.mean()) if losses is None else losses - losses.mean()
    return RunSelection(
        _find_typical_run(values, excess),
        baseline_run_index,
        outcome,
        tuple(values.tolist()),
        is_segment=bool(evaluator.scope.columns or scope_outcome.pool),
        is_public=bool(evaluator.segments.row_counts[segment_index] >= MIN_PUBLIC_ROW_COUNT),
    )


def restrict_to_run(inputs: DiagnosticInputs, selection: RunSelection) -> DiagnosticInputs:
    """Return `inputs`, whose evaluators have only the selected runs, with the outcomes of those runs.

    A check is omitted if it is violated by only one of the mean and the run: the run is no evidence about it.
    """
    baseline = inputs.baseline._replace(evaluators=None)  # Its own evaluators have all runs.
    pairs = zip(run_checks(inputs.model, inputs.evaluators, baseline), inputs.outcomes, strict=True)
    outcomes = [outcome for outcome, mean_outcome in pairs if outcome.is_violated == mean_outcome.is_violated]
    model = inputs.model._replace(checks=tuple(outcome.check for outcome in outcomes))
    return inputs._replace(model=model, outcomes=outcomes, baseline=baseline)


def _find_worst_segment(outcome: ScopeOutcome) -> int:
    is_worst_status = outcome.segment_statuses == outcome.segment_statuses.max()
    return int(np.where(is_worst_status, np.nan_to_num(outcome.excess, nan=np.inf), -np.inf).argmax())


def _find_typical_run(values: Array, excess: Array) -> int:
    """Return the first run whose value is undefined, or else the one with the smallest `excess` of at least 0."""
    if np.isnan(values).any():
        return int(np.isnan(values).argmax())
    return int(np.where(excess >= 0, excess, np.inf).argmin())
