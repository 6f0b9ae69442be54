"""The search for the likely cause of a failure. It abstains when in doubt, because a wrong cause is worse than none."""

from collections.abc import Iterator

import numpy as np

from ..aggregation.conditions import filter_rows
from ..checks.outcomes import SegmentStatus
from ..config.checks import Condition, RegressionCheck
from ..data.arrays import Array
from ..data.batch import ModelOutput
from ..data.date_parts import add_source_columns
from ..reasons import Reason
from ..results import MIN_PUBLIC_ROW_COUNT, CauseKind
from .abstention import explain_abstention
from .candidates import FULL_RECOVERY, CandidateCause, Stage
from .context import DiagnosticContext, locate_rows
from .counterfactuals import CounterfactualEvaluator, Repair
from .detectors import run_detectors
from .features.search import search_features
from .findings import Finding, Findings
from .inputs import DiagnosticInputs

_MAX_CAUSE_COUNT = 2
_MAX_FIT_ERROR_RATIO = 1.02  # Of a further cause to the first.
_MIN_BASELINE_RECOVERY = 0.75  # Below this, the baseline shares the failure.
_MIN_OBSERVED_RECOVERY = 0.25


@np.errstate(all="ignore")
def find_causes(inputs: DiagnosticInputs) -> Findings:
    """Search all rows for the causes of the violated checks, and then the rows of each check's `where` filter."""
    if (context := build_context(inputs)) is None:
        return Findings()
    causes, candidates = search_stages(context) if len(context) >= MIN_PUBLIC_ROW_COUNT else ((), {})
    first = causes[0] if causes else None
    verdict = search_features(context, first, candidates[first.kind].repair if first else None)
    if verdict.cause:
        return Findings((verdict.cause,))
    if causes and not verdict.demotion_code:
        return Findings(causes)
    observations = list(verdict.observations)
    if first and verdict.demotion_code:
        observations.append(Reason(verdict.demotion_code, {"pattern": first.pattern}))
    observations += [
        candidate.observation
        for kind, candidate in candidates.items()
        if candidate.observation and not (causes and kind == causes[0].kind)
    ]
    for row_filter, row_indices in _iter_row_filters(context):
        causes, _ = search_stages(context.take(row_indices))
        if causes:
            return Findings(tuple(cause._replace(row_filter=row_filter) for cause in causes))
    if all(
        np.isnan(scoped.excess[scoped.segment_statuses >= SegmentStatus.INCONCLUSIVE]).all()
        for outcome in context.evaluator.violations.values()
        for scoped in outcome.all_outcomes
    ):
        return Findings()  # Only undefined values failed, and those have their own reasons.
    return Findings(observations=explain_abstention(context, candidates.keys(), observations))


def build_context(inputs: DiagnosticInputs) -> DiagnosticContext | None:
    """Return the context of the whole sample, or None if there is no violation to explain."""
    evaluator = CounterfactualEvaluator(inputs)
    return DiagnosticContext(evaluator.batch, _select_baseline(evaluator), evaluator) if evaluator.violations else None


def _select_baseline(evaluator: CounterfactualEvaluator) -> ModelOutput | None:
    """Return the baseline's output if it is comparable with the candidate's and does not share the failure."""
    baseline, candidate = evaluator.batch.baseline, evaluator.batch.candidate
    if baseline is None:
        return None
    if (baseline.pred is None or candidate.pred is None) and (baseline.score is None or candidate.score is None):
        return None
    has_regressed = any(isinstance(outcome.check, RegressionCheck) for outcome in evaluator.violations.values())
    return baseline if has_regressed or evaluator.compute_recovery(baseline) >= _MIN_BASELINE_RECOVERY else None


def _iter_row_filters(context: DiagnosticContext) -> Iterator[tuple[tuple[Condition, ...], Array]]:
    """Yield each violated check's filter with its row indices. A filter on a role is skipped: it biases the errors."""
    for scope in dict.fromkeys(outcome.check.scope.ungrouped for outcome in context.evaluator.violations.values()):
        features = {*context.batch.features, *context.batch.segment_keys}
        if scope.where and all(features & add_source_columns([name]) for name in scope.columns):
            row_indices = locate_rows(filter_rows(context.batch, scope.where), context.batch)
            if MIN_PUBLIC_ROW_COUNT <= len(row_indices) < len(context):
                yield scope.where, row_indices


def search_stages(context: DiagnosticContext) -> tuple[tuple[Finding, ...], dict[CauseKind, CandidateCause]]:
    """Return the causes of the first stage that has any, best fit first, and all candidates up to that stage."""
    evaluator = context.evaluator
    causes: list[Finding] = []
    all_candidates: dict[CauseKind, CandidateCause] = {}
    has_partial_cause = False
    for stage in Stage:
        candidates = run_detectors(context, stage)
        all_candidates |= candidates
        max_fit_error = np.inf
        for kind, candidate in candidates.items():
            if candidate.pattern is None or candidate.fit_error > max_fit_error or len(causes) == _MAX_CAUSE_COUNT:
                break
            repair = _expand_repair(context, candidate.repair) if candidate.repair else None
            if repair is None or is_effective(evaluator, repair, candidate.min_recovery):
                counterfactual = evaluator.build_counterfactual(repair) if repair else None
                causes.append(Finding(kind, candidate.pattern, counterfactual, candidate.segment))
                max_fit_error = min(max_fit_error, candidate.fit_error * _MAX_FIT_ERROR_RATIO)
            elif not (candidate.observation or has_partial_cause) and is_effective(
                evaluator, repair, _MIN_OBSERVED_RECOVERY
            ):
                observation = Reason("partial_cause", {"pattern": candidate.pattern})
                all_candidates[kind], has_partial_cause = candidate._replace(observation=observation), True
        if causes:
            break
    return tuple(causes), all_candidates


def _expand_repair(context: DiagnosticContext, repair: Repair) -> Repair:
    """Extend a repair of the rows of `context` to the whole sample, with the other rows unchanged."""
    batch = context.evaluator.batch
    if context.batch is batch:
        return repair
    row_indices = locate_rows(context.batch, batch)

    def insert_rows(values: Array | None, replacement: Array | None) -> Array | None:
        if values is not None and replacement is not None:
            values = values.copy()
            values[row_indices] = replacement
        return values

    pred = insert_rows(batch.candidate.pred, repair.output.pred)
    output = ModelOutput(pred, insert_rows(batch.candidate.score, repair.output.score))
    return repair._replace(output=output, row_mask=insert_rows(np.ones(len(batch), bool), repair.row_mask))


def is_effective(evaluator: CounterfactualEvaluator, repair: Repair, min_recovery: float) -> bool:
    if not repair.is_finite:
        return False
    if min_recovery == FULL_RECOVERY:
        return evaluator.is_fully_repaired(repair)
    return evaluator.compute_recovery(repair.output, repair.row_mask) >= min_recovery
