"""Notes on a forecast: crossing quantiles, skipped series, and a history that is not the baseline's."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..aggregation.evaluator_set import EvaluatorSet
from ..baselines.provider import BaselineProvider
from ..config.checks import OVERALL, Check
from ..data.batch import PredictionBatch
from ..data.target import WINDOW_KEY
from ..formatting import format_count
from ..metrics.definition import BoundMetric
from ..metrics.forecasts import CROSSING_RATE, find_unscaled_windows, skips_unscaled_windows


def iter_forecast_notes(checks: Sequence[Check], evaluators: EvaluatorSet, baseline: BaselineProvider) -> Iterator[str]:
    if len(evaluators.schema.target.quantile_levels) > 1:
        estimate = evaluators[OVERALL].compute(CROSSING_RATE)
        row_count = int(estimate.row_counts[0])
        if crossing_count := math.ceil(estimate.values[0] * row_count - 1e-6):  # With runs, it is their mean.
            yield (
                f"Quantiles cross in {crossing_count:,} of {format_count(row_count, 'row')}: one is above that of a "
                "higher level. They are evaluated as given."
            )
    if (batch := evaluators.batch) is None or batch.history is None:
        return
    for metric in dict.fromkeys(check.metric.innermost for check in checks):
        if note := _format_skipped_series(batch, metric):
            yield note
    is_changed = any(reason.code == "history_changed" for reason in baseline.stale_values.values())
    if is_changed and baseline.has_stored_predictions and not baseline.has_changed_rows:
        yield "The history differs from the baseline's, so its mase and rmsse were computed again with this one."


def _format_skipped_series(batch: PredictionBatch, metric: BoundMetric) -> str:
    if not skips_unscaled_windows(metric):
        return ""
    history, windows = batch.target.require_history(), np.unique(batch.keys[WINDOW_KEY].values)
    if not len(skipped_windows := find_unscaled_windows(metric, history, windows)):
        return ""
    skipped_count, total_count = (history.name_windows(indices, 0)[0] for indices in (skipped_windows, windows))
    return (
        f"{metric.key} leaves out {skipped_count:,} of {total_count:,} series"
        f"{' at some cutoffs' if 'cutoff' in batch.keys else ''}: their history is missing, too short or constant."
    )
