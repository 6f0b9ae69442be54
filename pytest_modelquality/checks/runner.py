"""Evaluation of a model's checks."""

from collections.abc import Iterator

import numpy as np

from ..aggregation.evaluator import GroupedEvaluator
from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.requests import MetricRequest
from ..baselines.provider import BaselineProvider
from ..config.checks import Check, RegressionCheck
from ..config.model_config import ModelConfig
from ..data.batch import BASELINE
from ..data.date_parts import add_source_columns
from ..exceptions import ModelQualityError
from ..metrics.definition import ReductionFormula
from ..reasons import Reason
from ..results import Status
from .outcomes import CheckOutcome, SegmentStatus, find_worst_status
from .thresholds import get_min_row_count, get_reference_key, run_threshold_check
lazy from .dummy_lead import iter_dummy_requests
lazy from .margins import get_scale_metric
lazy from .regression_tests import run_regression_check
lazy from .segment_sizes import MIN_SEGMENT_UNIT_COUNT
lazy from .vacuous_passes import (
    find_order_independence_reason,
    find_skipped_groups_reason,
    find_skipped_series_reason,
    validate_label_gap,
)


def iter_metric_requests(check: Check, with_standard_errors: bool = False) -> Iterator[MetricRequest]:
    """Yield what evaluating `check` computes. Standard errors serve only a statistical test or a report."""
    metric, scope = check.metric, check.scope
    yield MetricRequest(metric, scope, with_standard_error=with_standard_errors)
    if with_standard_errors:
        yield MetricRequest(metric, scope.ungrouped, with_standard_error=True)
    if check.reference:
        yield MetricRequest(metric, scope, get_reference_key(check.reference))
    if isinstance(check, RegressionCheck):
        for compared_scope in (scope, scope.ungrouped):
            yield MetricRequest(metric, compared_scope)
            yield MetricRequest(metric, compared_scope, BASELINE)
            yield MetricRequest(get_scale_metric(metric), compared_scope, BASELINE)
            if with_standard_errors:
                yield MetricRequest(metric, compared_scope, relative_to=BASELINE, with_standard_error=True)
        if with_standard_errors:
            yield from iter_dummy_requests(metric, scope.ungrouped)


def run_checks(model: ModelConfig, evaluators: EvaluatorSet, baseline: BaselineProvider) -> list[CheckOutcome]:
    """Return the outcome of each of the model's checks. One that raises `ModelQualityError` has the status "error"."""
    for check in model.checks:
        baseline.select_evaluators(check, evaluators).plan_requests(iter_metric_requests(check))
    outcomes = []
    for check in model.checks:
        try:
            outcomes.append(_run_check(check, model, baseline.select_evaluators(check, evaluators), baseline))
        except ModelQualityError as error:
            # The traceback's frames would keep temporary arrays alive.
            reason = Reason("invalid_check", {"error": error.with_traceback(None)})
            outcomes.append(CheckOutcome(check, "error", reason=reason))
    return outcomes


def _run_check(check: Check, model: ModelConfig, evaluators: EvaluatorSet, baseline: BaselineProvider) -> CheckOutcome:
    failure_status: Status = "failed" if check.is_gating else "warned"
    schema = evaluators.schema
    if check.metric.definition.reads_baseline:  # A missing baseline is an outcome, and not an invalid check.
        schema = schema._replace(roles=schema.roles | {BASELINE.pred_role})
    schema.validate_metric(check.metric)
    if schema.target.is_multilabel:
        validate_label_gap(check, schema.target)
    scopes, excluded_columns = evaluators.expand_scope(check.scope)
    group_columns = add_source_columns(check.metric.group_columns)
    scopes = [scope for scope in scopes if not (scope.anywhere and scope.per[0] in group_columns)]
    if check.scope.anywhere and len(scopes) == 1:
        summary = "`anywhere` skips the columns of `by`, and there is no other feature. Remove `anywhere`."
        raise ModelQualityError(summary, code="no_groupable_features", features=schema.features)
    scope_evaluators, ungrouped_evaluator = [evaluators[scope] for scope in scopes], evaluators[check.scope.ungrouped]
    if not len(scope_evaluators[0].segments.row_counts):
        reason = Reason("no_matching_rows", {"filter": check.scope.filter_text})
        return CheckOutcome(check, failure_status, reason=reason)
    if unmatched := scope_evaluators[0].segments.unmatched_members:
        reason = Reason("unmatched_members", {"conditions": sorted(map(str, unmatched))})
        return CheckOutcome(check, failure_status, reason=reason)

    if check.requires_baseline and (reason := baseline.find_missing_reason(check, evaluators.schema)):
        _validate_keep_predictions(check, model)
        if check.metric.definition.reads_baseline:
            return CheckOutcome(check, failure_status, reason=reason, is_baseline_missing=True)
        # An invalid check or an undefined metric is reported first, because recording a baseline would not fix it.
        for evaluator in scope_evaluators:
            evaluator.compute(check.metric)
        estimate = ungrouped_evaluator.compute(check.metric)
        if np.isnan(estimate.values[0]):
            reason = Reason("undefined_metric", {"metric": check.metric.key, "cause": estimate.get_reason(0)})
            return CheckOutcome(check, failure_status, reason=reason)
        return CheckOutcome(check, failure_status, reason=reason, is_baseline_missing=True)

    if isinstance(check, RegressionCheck):
        rule, scope_outcomes, pooled_outcomes = run_regression_check(check, model, evaluators, scope_evaluators)
    else:
        rule, pooled_outcomes = None, ()
        min_row_count = get_min_row_count(check, model)
        scope_outcomes = tuple(
            run_threshold_check(check, evaluator, baseline, min_row_count) for evaluator in scope_evaluators
        )
    outcome = CheckOutcome(
        check, "passed", scope_outcomes, tuple(excluded_columns), rule=rule, pooled_outcomes=pooled_outcomes
    )
    # All rows together do not substitute for the segments of `per`.
    if find_worst_status(scope_outcomes[:1] if check.scope.per else scope_outcomes) is SegmentStatus.NOT_EVALUATED:
        return outcome._replace(status=failure_status, reason=_build_too_small_reason(check, model, evaluators))
    if (status := find_worst_status(outcome.all_outcomes)) is SegmentStatus.FAILED:
        return outcome._replace(status=failure_status)
    if check.scope.anywhere and evaluators.schema.has_clusters and not _has_evaluated_segment(outcome):
        return outcome._replace(status=failure_status, reason=_build_too_small_reason(check, model, evaluators))
    if reason := _find_vacuous_pass(check, evaluators, scope_evaluators[0]):
        return CheckOutcome(check, failure_status, reason=reason)
    return outcome._replace(status="warned") if status is SegmentStatus.INCONCLUSIVE else outcome


def _has_evaluated_segment(outcome: CheckOutcome) -> bool:
    grouped_outcomes = [scope for scope in outcome.all_outcomes if scope is not outcome.ungrouped_outcome]
    return find_worst_status(grouped_outcomes) is not SegmentStatus.NOT_EVALUATED


def _find_vacuous_pass(check: Check, evaluators: EvaluatorSet, evaluator: GroupedEvaluator) -> Reason | None:
    target = evaluator.schema.target
    if target.is_ranking and (reason := find_order_independence_reason(check, evaluator)):
        return reason
    batch = evaluators.batch if target.is_forecast else None
    if batch is not None and (reason := find_skipped_series_reason(check, batch)):
        return reason
    is_reduction = isinstance(check.metric.resolve(target).definition.formula, ReductionFormula)
    return find_skipped_groups_reason(check, evaluator) if is_reduction else None


def _build_too_small_reason(check: Check, model: ModelConfig, evaluators: EvaluatorSet) -> Reason:
    if not isinstance(check, RegressionCheck):
        return Reason("segments_too_small", {"min_row_count": max(model.min_rows, 1)})
    if evaluators.schema.has_clusters:
        parameters = {"min_cluster_count": MIN_SEGMENT_UNIT_COUNT, "min_row_count": model.min_rows}
        return Reason("too_few_clusters", parameters)
    return Reason("segments_too_small", {"min_row_count": max(model.min_rows, MIN_SEGMENT_UNIT_COUNT)})


def _validate_keep_predictions(check: Check, model: ModelConfig) -> None:
    """Raise if `check` needs baseline predictions that an update would not store."""
    if check.requires_baseline_rows and not model.keep_predictions:
        subject = "`does not regress`" if isinstance(check, RegressionCheck) else "A baseline limit with a scope"
        subject = check.metric.key if check.metric.definition.reads_baseline else subject
        raise ModelQualityError(
            f"{subject} needs the baseline's prediction for each row. Add the line `keep_predictions: true` to "
            "metrics.yml and run pytest --model-quality-update, or supply the old model's output as baseline_pred "
            "(or baseline_score).",
            code="keep_predictions_required",
        )
