"""Apply the policy of `checks.updates` to a model that would become the baseline, and to a branch's baseline."""

import copy
import hashlib
from collections.abc import Mapping

from ..baselines.forecast_inputs import find_stale_values
from ..baselines.serialization import Baseline, PredictionFileInfo, round_stored_value
from ..baselines.store import BaselineStore
from ..checks import updates
from ..checks.updates import ValueComparison
from ..config.model_config import ModelConfig
from ..data.batch import BASELINE
from ..exceptions import ModelQualityError
from ..model_id import ModelId
from ..reasons import Reason
from .model_runner import ModelRun


def review_update(run: ModelRun, baseline: Baseline, *, accept: bool) -> Baseline | Reason:
    """Return `baseline`, which `run` built, with its best values, or else why it may not be recorded."""
    model, previous = run.config, None if accept else run.baseline.stored
    if previous and (reason := updates.find_zero_error(previous.metrics, baseline.metrics)):
        return reason
    if baseline.has_baseline_columns and not accept:
        comparison = _compare_predictions(run)
        if reason := updates.find_excess("worse_than_last", model, comparison, comparison.last_values):
            return reason
    if previous and _are_values_unrelated(model, previous, baseline):
        previous = None
    comparison = _compare_with_stored(run, previous.metrics if previous else {})
    if previous and (reason := _find_unverified_value(run) or updates.find_regression(model, previous, comparison)):
        return reason
    values = {key: round_stored_value(value) for key, value in comparison.values.items()} | baseline.metrics
    best_values = {
        key: round_stored_value(value)
        for key, value in updates.compute_best_values(model, previous, comparison).items()
        if value != comparison.values[key]
    }
    return copy.replace(baseline, metrics=values, best_metrics=best_values)


def review_committed_files(
    model: ModelConfig, model_id: ModelId, previous: Baseline, store: BaselineStore
) -> Reason | None:
    """Return why no plain update turns `previous` into the baseline in `store`, as far as that shows without rows."""
    if (baseline := store.baselines.get(model_id)) is None:
        return Reason("baseline_deleted")
    if baseline.predictions and not _is_file_intact(store, baseline.predictions):
        return Reason("prediction_file_modified", {"file": baseline.predictions.file_name})
    for metric in (check.metric for check in model.checks if check.is_gating):
        if (
            metric.definition.overrides_builtin
            and metric.key in previous.metrics
            and metric.stored_key not in previous.metrics
        ):
            return Reason("builtin_overridden", {"metric": metric.key})
    if baseline == previous:
        return None
    if reason := updates.find_invalid_change(model, previous, baseline):
        return reason
    has_same_rows = previous.has_same_rows(baseline)
    stale_values = find_stale_values(previous, baseline.history_digest, baseline.quantile_levels)
    if not _are_values_unrelated(model, previous, baseline) and (
        stale_reason := _find_guarded_reason(model, stale_values)
    ):
        # Stored predictions are evaluated again with the current history.
        is_recomputed = previous.predictions and baseline.predictions and stale_reason.code == "history_changed"
        return None if is_recomputed else stale_reason
    is_aligned_by_id = model.min_overlap is not None and baseline.predictions is not None
    if (is_aligned_by_id and not has_same_rows) or _are_values_unrelated(model, previous, baseline):
        return None  # Only the rows show which values are comparable.
    return _review_values(model, previous, baseline, is_paired=has_same_rows)


def review_committed_predictions(run: ModelRun, store: BaselineStore) -> Reason | None:
    """Return why no plain update turns the baseline of `run` into the one in `store`, by evaluating the latter."""
    model, previous, baseline = run.config, run.baseline.stored, store.baselines.get(run.model_id)
    # A run on rows that the revision does not allow fails already.
    if previous is None or baseline is None or baseline == previous or run.baseline.is_incompatible:
        return None
    provider = run.resolve_other_baseline(store)
    if provider.is_incompatible:
        return Reason("recorded_on_other_rows")
    if (replay := run.replay_baseline(store)) is None:
        if _are_values_unrelated(model, previous, baseline):
            return None
        is_paired = not (run.baseline.has_changed_rows or provider.has_changed_rows)
        return _review_values(model, previous, baseline, is_paired)

    comparison = _compare_with_stored(replay, previous.metrics)
    if not provider.has_changed_rows and (reason := updates.find_edited_value(model, baseline, comparison.values)):
        return reason
    if reason := updates.find_regression(model, previous, comparison):
        return reason
    for outcome in replay.outcomes:
        if outcome.needs_acceptance:
            return Reason("stored_predictions_fail", {"check": outcome.check.text})
    changed_row_fraction = 0.0
    if overlap := replay.baseline.overlap:
        changed_row_count = overlap.added_count + overlap.removed_count
        changed_row_fraction = changed_row_count / (changed_row_count + overlap.shared_count)
    expected_values = updates.compute_best_values(model, previous, comparison._replace(values=baseline.metrics))
    return updates.find_lost_best_value(model, expected_values, baseline, changed_row_fraction)


def _find_guarded_reason(model: ModelConfig, reasons: Mapping[str, Reason]) -> Reason | None:
    keys = map(updates.format_value_key, updates.list_guarded_checks(model))
    return next((reasons[key] for key in keys if key in reasons), None)


def _find_unverified_value(run: ModelRun) -> Reason | None:
    """Return why a guarded value is comparable with neither the stored value nor the stored predictions."""
    reasons = run.baseline.stale_values
    if run.baseline.has_stored_predictions:
        reasons = {key: reason for key, reason in reasons.items() if reason.code != "history_changed"}
    return _find_guarded_reason(run.config, reasons)


def _compare_predictions(run: ModelRun) -> ValueComparison:
    model, shared_evaluators = run.config, run.baseline.evaluators or run.evaluators
    return ValueComparison(
        values=updates.compute_guarded_values(model, run.evaluators),
        compared_values=updates.compute_guarded_values(model, shared_evaluators),
        last_values=updates.compute_guarded_values(model, shared_evaluators, BASELINE),
        is_paired=True,
    )


def _compare_with_stored(run: ModelRun, stored_values: Mapping[str, float]) -> ValueComparison:
    """Compare the model with the stored predictions or, if there are none for its rows, with `stored_values`."""
    if run.baseline.has_stored_predictions:
        return _compare_predictions(run)
    values = updates.compute_guarded_values(run.config, run.evaluators)
    return ValueComparison(values, values, stored_values, is_paired=not run.baseline.has_changed_rows)


def _are_values_unrelated(model: ModelConfig, previous: Baseline, baseline: Baseline) -> bool:
    """Return whether the rows changed freely under a supplied baseline, which then is the only possible reference."""
    are_supplied = previous.has_baseline_columns and baseline.has_baseline_columns
    return are_supplied and model.min_overlap is not None and not previous.has_same_rows(baseline)


def _review_values(model: ModelConfig, previous: Baseline, baseline: Baseline, is_paired: bool) -> Reason | None:
    """Review the values in `baseline` as if a model had produced them."""
    comparison = ValueComparison(baseline.metrics, baseline.metrics, previous.metrics, is_paired)
    if reason := updates.find_regression(model, previous, comparison):
        return reason
    return updates.find_lost_best_value(model, updates.compute_best_values(model, previous, comparison), baseline)


def _is_file_intact(store: BaselineStore, file_info: PredictionFileInfo) -> bool:
    """Return whether the prediction file has the recorded checksum, or is a Git LFS pointer to a file that has."""
    try:
        content, _ = store.read_predictions(file_info)
    except ModelQualityError:
        return False
    return (
        hashlib.sha256(content).hexdigest() == file_info.sha256 or f"oid sha256:{file_info.sha256}".encode() in content
    )
