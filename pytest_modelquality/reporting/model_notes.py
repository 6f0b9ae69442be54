"""Notes on a model's checks: limits that are too loose or within noise, and a baseline that is out of date."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.plan import LARGE_ROW_COUNT
from ..aggregation.requests import DUMMY, MetricRequest
from ..baselines.provider import BaselineProvider
from ..checks.outcomes import CheckOutcome, ScopeOutcome, SegmentStatus
from ..checks.thresholds import is_satisfied
from ..config.checks import OVERALL, Check, quote_literal
from ..config.model_config import ModelConfig
from ..config.nodes import to_yaml_scalar
from ..data.batch import PredictionBatch
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..results import CheckResult, MetricValue
from .leakage_note import compute_noise_threshold, format_gain, format_leakage_note
lazy from ..checks.loss_scale import compute_loss_scale, to_loss
lazy from ..diagnostics.undeclared_clusters import find_undeclared_clusters
lazy from .forecast_notes import iter_forecast_notes
lazy from .messages import UPDATE_COMMAND, format_reason
lazy from .queries import iter_query_notes

_MAX_CUSTOM_DUMMY_SEGMENTS = 200  # The search calls a user's metric about 70 times per segment.
_MAX_LISTED_CHECKS = 5


def build_model_notes(
    model: ModelConfig,
    outcomes: Sequence[CheckOutcome],
    results: Sequence[CheckResult],
    metric_values: Sequence[MetricValue],
    evaluators: EvaluatorSet,
    baseline: BaselineProvider,
) -> Iterator[str]:
    """Yield the notes. `results` has one element per outcome, followed by any comparison with a revision."""
    if keys := dict.fromkeys(check.metric.key for check in model.checks if check.metric.definition.overrides_builtin):
        yield f"For {format_list(keys)}, your own metric takes precedence over the built-in of the same name."

    gating_outcomes = [outcome for outcome in outcomes if outcome.check.is_gating]
    gating_outcomes.sort(key=lambda outcome: outcome.check.scope != OVERALL)  # Cheapest first.
    all_passed = all(outcome.status == "passed" for outcome in gating_outcomes)
    dummy_results = (
        _is_passed_by_dummy(outcome.check, scope_outcome)
        for outcome in gating_outcomes
        for scope_outcome in outcome.scope_outcomes
    )
    if gating_outcomes and all_passed and all(dummy_results):
        dummy = "A random order" if evaluators.schema.target.is_ranking else "A constant prediction"
        dummy = "The naive forecast" if evaluators.schema.has_naive_dummy else dummy
        yield f"{dummy} (the dummy) would pass every check too. Tighten a limit, or add one on `dummy`."

    if evaluators.schema.target.is_ranking:
        yield from iter_query_notes(evaluators)
    elif evaluators.schema.target.history or evaluators.schema.target.quantile_levels:
        yield from iter_forecast_notes(model.checks, evaluators, baseline)

    if marginal_checks := [
        f"`{result.text}`"
        for outcome, result in zip(outcomes, results, strict=False)
        if result.status == "passed" and not outcome.check.requires_baseline and _is_limit_in_interval(result)
    ]:
        verb = "passes" if len(marginal_checks) == 1 else "pass"
        subject = format_list(marginal_checks, _MAX_LISTED_CHECKS)
        yield f"{subject} {verb} within sampling noise of the limit: other rows like these could fail."

    if (batch := evaluators.batch) is not None and (note := format_cluster_note(batch, len(batch))):
        yield note

    if note := format_leakage_note(outcomes, metric_values, evaluators):
        yield note

    reason = baseline.unavailable_reason
    if reason is None:
        if all_passed and (note := _format_improvement(model, metric_values, evaluators)):
            yield note
    elif baseline.is_incompatible:
        is_reported = any(outcome.is_baseline_missing for outcome in outcomes)
        if not (is_reported or any(result.reason_code == reason.code for result in results)):
            yield format_reason(reason)


def format_cluster_note(batch: PredictionBatch, population_size: int) -> str:
    """Return a note on a feature that should be `cluster_id`, if any. `batch` may be a sample of the input."""
    if batch.output_names or not (batch.features and (candidate := find_undeclared_clusters(batch, population_size))):
        return ""
    return (
        f"Errors are correlated among rows with the same {quote_literal(candidate.column)}, so intervals are too "
        "narrow and `does not regress` can fail by chance. If it identifies a customer, a store or the like, set "
        f"`columns: {{cluster_id: {to_yaml_scalar(candidate.column, is_in_flow=True)}}}`."
    )


def _is_limit_in_interval(result: CheckResult) -> bool:
    low, limit, high = result.low, result.limit, result.high
    return low is not None and limit is not None and high is not None and low < limit < high


@np.errstate(all="ignore")
def _is_passed_by_dummy(check: Check, outcome: ScopeOutcome) -> bool:
    """Return whether the dummy meets every threshold of `outcome`. Return False if that needs many user calls."""
    request, evaluator, definition = (
        MetricRequest(check.metric, model=DUMMY),
        outcome.evaluator,
        check.metric.definition,
    )
    is_large = evaluator.schema.cell_count > LARGE_ROW_COUNT or len(outcome.values) > _MAX_CUSTOM_DUMMY_SEGMENTS
    is_builtin = all(part.metric.definition.is_builtin for part in request.expand(evaluator.schema.target))
    if not is_builtin and (is_large or check.metric.group_columns):
        return False
    if not (definition.has_dummy and evaluator.can_compute(request)):
        return False
    try:
        dummy_values = evaluator.compute(check.metric, DUMMY).values
    except ModelQualityError:
        return False
    is_passed = is_satisfied(check, dummy_values, outcome.thresholds, outcome.references)
    return bool((is_passed | (outcome.segment_statuses == SegmentStatus.NOT_EVALUATED)).all())


@np.errstate(all="ignore")
def _format_improvement(model: ModelConfig, metric_values: Sequence[MetricValue], evaluators: EvaluatorSet) -> str:
    """Return a note on the first checked metric that improved beyond the margin and noise, if none got worse."""
    values_by_key = {metric_value.name: metric_value for metric_value in metric_values}
    checked_values = {
        check.metric: values_by_key[check.metric.key]
        for check in model.checks
        if check.metric.key in values_by_key and not check.metric.definition.scale_metric
    }
    if any(metric_value.change == "worse" for metric_value in checked_values.values()):
        return ""
    for metric, metric_value in checked_values.items():
        value, baseline_value, is_percent = metric_value.value, metric_value.baseline, metric_value.is_percent
        if metric_value.change != "better" or value is None or baseline_value is None:
            continue
        loss, baseline_loss = to_loss(metric.definition, np.array([value, baseline_value]))
        loss_margin = model.margin * compute_loss_scale(metric.definition, np.array(baseline_value))
        is_over_margin = baseline_loss - loss > loss_margin
        if is_over_margin and abs(value - baseline_value) > compute_noise_threshold(evaluators[OVERALL], metric):
            change = format_gain(metric.key, value, baseline_value, is_percent)
            return f"The model is clearly better than its baseline ({change}). Record it with: {UPDATE_COMMAND}"
    return ""
