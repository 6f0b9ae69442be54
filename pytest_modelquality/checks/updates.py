"""The policy for replacing a baseline: what a plain update refuses, and the best values since the last accept.

--model-quality-update applies it to a model, and --model-quality-against to the baseline that a branch committed.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet
from ..baselines.provider import BaselineProvider
from ..baselines.serialization import Baseline
from ..config.checks import Check, ThresholdCheck
from ..config.model_config import ModelConfig
from ..data.batch import CANDIDATE, ModelKey
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric, Unit
from ..reasons import Reason
from .loss_scale import compute_loss_scale, from_loss, infer_score_range, is_builtin_score, to_loss
from .margins import compute_allowed_increase, get_scale_metric, is_over_margin
from .outcomes import CheckOutcome
from .regression_tests import is_overall
from .thresholds import compute_rounding_tolerance

type Values = Mapping[str, float]  # Overall values, by `format_value_key`.

# Errors below this fraction of the baseline's are floating-point rounding.
_ZERO_ERROR_RATIO = 1e-6
# Relative. Values that differ by less are equal, although they were computed on different platforms.
_RECOMPUTATION_TOLERANCE = 1e-6


class ValueComparison(NamedTuple):
    """The values of a model and of the baseline that it would replace."""

    values: Values  # The model's, on all its rows.
    compared_values: Values  # The model's, on the rows of the comparison.
    last_values: Values  # The baseline's, on the same rows if `is_paired`, and otherwise on its own.
    is_paired: bool


def adjust_for_update(
    outcome: CheckOutcome, model: ModelConfig, evaluators: EvaluatorSet, baseline: BaselineProvider, *, accept: bool
) -> CheckOutcome:
    """Skip a check whose baseline the update is about to record and, with `accept`, let a regression only warn."""
    if outcome.is_baseline_missing:
        model = model._replace(checks=(outcome.check,))
        values = {} if accept else compute_guarded_values(model, evaluators)
        comparison = ValueComparison(values, values, baseline.stored_values, is_paired=True)
        if find_excess("worse_than_last", model, comparison, baseline.stored_values):
            return outcome._replace(reason=Reason("worse_than_stored_value", {"metric": outcome.check.metric.key}))
        return outcome._replace(status="skipped", reason=Reason("baseline_pending"))
    if accept and outcome.needs_acceptance:
        return outcome._replace(status="warned", is_accepted=True)
    return outcome


def list_guarded_checks(model: ModelConfig) -> list[Check]:
    """Return the checks that fail a model for being worse than the baseline."""
    checks = (
        check for check in model.checks if check.reference == "baseline" and check.metric.definition.better != "neither"
    )
    return [check for check in checks if check.is_gating and not check.is_leak_guard]


def format_value_key(check: Check, metric: BoundMetric | None = None) -> str:
    """Return the key under which a baseline stores `metric`, by default the check's, on the check's rows."""
    key = (metric or check.metric).stored_key
    return f"{key} where {' and '.join(sorted(map(str, check.scope.where)))}" if check.scope.where else key


def compute_guarded_values(model: ModelConfig, evaluators: EvaluatorSet, model_key: ModelKey = CANDIDATE) -> Values:
    """Return the defined overall values that the guarded checks need. A filter must keep most of the rows."""
    values = {}
    for check in list_guarded_checks(model):
        evaluator = evaluators[check.scope.ungrouped]
        for metric in (check.metric, get_scale_metric(check.metric)):
            with suppress(ModelQualityError):  # The check's outcome has the error.
                if is_overall(evaluator) and not math.isnan(value := evaluator.compute(metric, model_key).values[0]):
                    values[format_value_key(check, metric)] = float(value)
    return values


def find_regression(model: ModelConfig, previous: Baseline, comparison: ValueComparison) -> Reason | None:
    """Return the first guarded value that is worse than its check allows, relative to the last or the best value."""
    best_values = _convert_best_values(model, previous, comparison)
    references = {"worse_than_last": comparison.last_values, "worse_than_best": best_values}
    for code, reference_values in references.items():
        if reason := find_excess(code, model, comparison, reference_values):
            return reason
    return None


def find_excess(code: str, model: ModelConfig, comparison: ValueComparison, reference_values: Values) -> Reason | None:
    """Return a reason with `code` for the first value that is worse than its check allows from `reference_values`.

    A value that is no worse than the last one lowers no limit, even if the margin was reduced since that was recorded.
    """
    for check, key in _iter_keys(model, comparison.compared_values, comparison.last_values, reference_values):
        value, reference_value = comparison.compared_values[key], reference_values[key]
        scale_value = comparison.last_values.get(format_value_key(check, get_scale_metric(check.metric)))
        is_excessive = is_over_margin(check, model.margin, value, reference_value, scale_value)
        if isinstance(check, ThresholdCheck):
            # On other rows, the values differ by sampling noise, for which a literal limit does not allow.
            is_excessive = _is_over_limit(check, value, reference_value) and (comparison.is_paired or is_excessive)
        if is_excessive and _is_worse(check, value, comparison.last_values[key]):
            return _build_reason(code, check, value, reference_value)
    return None


def find_zero_error(previous_values: Values, values: Values) -> Reason | None:
    """Return a reason if the model has no error and the baseline had some. That is usually target leakage."""
    for key, perfect_value in (("mae", 0), ("accuracy", 1)):
        if key in values and key in previous_values:
            error, previous_error = abs(values[key] - perfect_value), abs(previous_values[key] - perfect_value)
            if error < _ZERO_ERROR_RATIO * previous_error:
                return Reason("zero_error")
    return None


def compute_best_values(model: ModelConfig, previous: Baseline | None, comparison: ValueComparison) -> dict[str, float]:
    """Return the best values to store with the model's. A `previous` of None starts them anew."""
    previous_best_values = _convert_best_values(model, previous, comparison) if previous else {}
    best_values = {}
    for check in list_guarded_checks(model):
        if (key := format_value_key(check)) not in comparison.values:
            continue
        best_values[key] = value = comparison.values[key]
        compared_value, best_value = comparison.compared_values.get(key), previous_best_values.get(key)
        if compared_value is not None and best_value is not None and _is_worse(check, compared_value, best_value):
            best_values[key] = _convert_value(check, best_value, compared_value, value)
    return best_values


def find_lost_best_value(
    model: ModelConfig, expected_values: Values, baseline: Baseline, changed_row_fraction: float = 0
) -> Reason | None:
    """Return the first best value of `baseline` that is worse than the one in `expected_values`.

    Each update converts the best values to its rows, so two updates differ slightly from one. That is tolerated up to
    `changed_row_fraction` of the margin.
    """
    for check, key in _iter_keys(model, expected_values, baseline.metrics):
        best_value, expected_value = _get_best_value(check, baseline, key), expected_values[key]
        scale_value = baseline.metrics.get(format_value_key(check, get_scale_metric(check.metric)), 0)
        margin = compute_allowed_increase(check, model.margin, expected_value, scale_value)
        tolerance = changed_row_fraction * margin + _RECOMPUTATION_TOLERANCE * abs(expected_value)
        if _is_worse(check, best_value, expected_value, tolerance):
            return _build_reason("best_value_lost", check, best_value, expected_value)
    return None


def find_edited_value(model: ModelConfig, baseline: Baseline, recomputed_values: Values) -> Reason | None:
    """Return the first guarded value of `baseline` that its stored predictions do not reproduce."""
    for check, key in _iter_keys(model, baseline.metrics, recomputed_values):
        value, expected_value = baseline.metrics[key], recomputed_values[key]
        scale_value = recomputed_values.get(format_value_key(check, get_scale_metric(check.metric)), 0)
        absolute_tolerance = _RECOMPUTATION_TOLERANCE * abs(scale_value)
        if not math.isclose(value, expected_value, rel_tol=_RECOMPUTATION_TOLERANCE, abs_tol=absolute_tolerance):
            return _build_reason("value_not_reproduced", check, value, expected_value)
    return None


def find_invalid_change(model: ModelConfig, previous: Baseline, baseline: Baseline) -> Reason | None:
    """Return a difference, other than a worse value, that no plain update makes between the two baselines."""
    if not model.enabled:
        return Reason("disabled_model_recorded")
    if baseline.format_version < previous.format_version:
        return Reason("format_downgraded")
    if baseline.has_baseline_columns and not previous.has_baseline_columns:
        return Reason("recorded_with_baseline_columns")
    is_storage_expected = bool(baseline.predictions) == model.keep_predictions or baseline.has_baseline_columns
    if not is_storage_expected and baseline.predictions != previous.predictions:
        return Reason("predictions_added" if baseline.predictions else "predictions_removed")
    checks = list_guarded_checks(model)
    for check in checks:
        for key in (format_value_key(check), format_value_key(check, get_scale_metric(check.metric))):
            if key in previous.metrics and key not in baseline.metrics:
                return Reason("value_removed", {"metric": key})
    removed_columns = [name for name in previous.anywhere_columns if name not in baseline.anywhere_columns]
    if removed_columns and any(check.scope.anywhere for check in checks):
        return Reason("anywhere_columns_removed", {"columns": removed_columns})
    return find_zero_error(previous.metrics, baseline.metrics)


def is_accepted_regression(model: ModelConfig, check: Check, previous: Baseline, baseline: Baseline) -> bool:
    """Return whether the overall value in `baseline` is over the margin from the best one before it.

    With `min_overlap`, an update compares the shared rows, so a worse value on other rows shows no regression.
    """
    key = check.metric.stored_key
    if check.metric.definition.better == "neither" or not (key in previous.metrics and key in baseline.metrics):
        return False
    value, best_value = baseline.metrics[key], previous.best_metrics.get(key, previous.metrics[key])
    if model.min_overlap is not None and not baseline.has_same_rows(previous):
        return False
    scale_value = previous.metrics.get(get_scale_metric(check.metric).stored_key)
    return is_over_margin(check, model.margin, value, best_value, scale_value)


def _iter_keys(model: ModelConfig, *mappings: Values) -> Iterator[tuple[Check, str]]:
    """Yield each guarded check and its key, if all `mappings` have that key."""
    for check in list_guarded_checks(model):
        key = format_value_key(check)
        if all(key in values for values in mappings):
            yield check, key


def _get_best_value(check: Check, baseline: Baseline, key: str) -> float:
    """Return the best value since the last accept. Without a stored one, as in format 1, that is the last value."""
    last_value = baseline.metrics[key]
    best_value = baseline.best_metrics.get(key, last_value)
    return best_value if _is_worse(check, last_value, best_value) else last_value


def _convert_best_values(model: ModelConfig, previous: Baseline, comparison: ValueComparison) -> Values:
    """Return the best values of `previous` on the rows of `comparison`."""
    best_values = dict(comparison.last_values)
    for check, key in _iter_keys(model, previous.metrics, comparison.last_values):
        best_value = _get_best_value(check, previous, key)
        best_values[key] = _convert_value(check, best_value, previous.metrics[key], comparison.last_values[key])
    return best_values


@np.errstate(all="ignore")
def _convert_value(check: Check, best_value: float, old_value: float, new_value: float) -> float:
    """Convert `best_value` to other rows, given one model's `old_value` on its rows and `new_value` on the others.

    The relative distance between that model and the best one is preserved, so harder rows are not a regression.
    """
    if new_value == old_value:
        return best_value
    if best_value == old_value:
        return new_value
    definition = infer_score_range(check.metric.definition, np.array([old_value, new_value]))
    best_loss, old_loss, new_loss = to_loss(definition, np.array([best_value, old_value, new_value]))
    old_scale, new_scale = compute_loss_scale(definition, np.array([old_value, new_value]))
    # A metric that is normally near zero has no meaningful relative distance, so the absolute one is preserved.
    scale_ratio = 1 if definition.scale_metric or not old_scale else new_scale / old_scale
    loss = new_loss - (old_loss - best_loss) * scale_ratio
    is_non_negative = is_builtin_score(definition) or (definition.is_builtin and definition.better != "higher")
    return float(from_loss(definition, np.array(max(loss, 0) if is_non_negative else loss)))


@np.errstate(all="ignore")
def _is_worse(check: Check, value: float, reference_value: float, tolerance: float = 0) -> bool:
    """Return whether the loss of `value` exceeds that of `reference_value` by more than `tolerance` and rounding."""
    loss, reference_loss = to_loss(check.metric.definition, np.array([value, reference_value]))
    is_rounding = abs(value - reference_value) <= compute_rounding_tolerance(check, np.array([reference_value]))[0]
    return bool(loss - reference_loss > tolerance and not is_rounding)


def _is_over_limit(check: ThresholdCheck, value: float, reference_value: float) -> bool:
    """Return whether `value` is worse than `reference_value` by more than the check's offset."""
    offset = float(check.limit.compute_thresholds(np.array(reference_value))) - reference_value
    if check.metric.definition.better == "zero":
        return _is_worse(check, value, abs(reference_value) + abs(offset))
    return _is_worse(check, value, reference_value + offset)


def _build_reason(code: str, check: Check, value: float, reference_value: float) -> Reason:
    parameters = {"metric": format_value_key(check), "check": check.text, "value": value, "reference": reference_value}
    return Reason(code, {**parameters, "is_percent": check.metric.definition.unit is Unit.PERCENT})
