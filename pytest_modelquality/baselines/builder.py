"""Construction of a new baseline from an evaluated model."""

import math
from collections.abc import Collection, Iterable
from contextlib import suppress

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.streaming import LoadedPredictions
from ..config.checks import OVERALL
from ..config.model_config import ModelConfig
from ..exceptions import ModelQualityError
from ..metrics.definition import BoundMetric
from ..model_id import ModelId
from .resolution import get_positive_label
from .row_identity import get_row_digest, needs_order_digests
from .serialization import FORMAT_VERSION, Baseline, round_stored_value
from .stored_predictions import serialize_predictions


def build_baseline(
    model_id: ModelId,
    config: ModelConfig,
    loaded: LoadedPredictions,
    evaluators: EvaluatorSet,
    metrics: Iterable[BoundMetric],
    *,
    anywhere_columns: Collection[str],
    is_supplied: bool,
) -> tuple[Baseline, dict[str, bytes]]:
    """Return a baseline with the defined values of `metrics`, and its prediction file's content by file name.

    `evaluators` are those that `resolve_baseline` returned, which have cached the values. `is_supplied` says whether
    the run had the old model's predictions from its input or from a baseline source.
    """
    if (digest := get_row_digest(loaded, with_features=True)) is None:
        raise TypeError("A stream yields a baseline only in a run with RunOptions.update.")
    values, run_values = _compute_values(evaluators, metrics)
    file_info, files = None, {}
    if config.keep_predictions and (batch := loaded.evaluators.batch) is not None:
        # Row hashes let whoever knows an id look up its row, so they are stored only where they will be used.
        with_row_hashes = config.min_overlap is not None and not (is_supplied and config.min_overlap == 0)
        file_info, content = serialize_predictions(batch, model_id, with_row_hashes)
        files[file_info.file_name] = content
    schema = evaluators.schema
    with_order_digests = bool(digest.features) and needs_order_digests(schema, config.keep_predictions)
    baseline = Baseline(
        task=schema.target.task.family,
        row_count=schema.row_count,
        fingerprint=digest.fingerprint,
        metrics=values,
        predictions=file_info,
        positive_label=get_positive_label(schema),
        has_baseline_columns=is_supplied,
        format_version=FORMAT_VERSION,
        run_count=evaluators.run_count,
        run_metrics=run_values,
        feature_digests=digest.feature_digests,
        unordered_feature_digests=digest.unordered_feature_digests if with_order_digests else {},
        unordered_row_digest=digest.unordered_row_digest if with_order_digests else None,
        anywhere_columns=tuple(sorted(anywhere_columns)),
        history_digest=schema.target.history_digest,
        quantile_levels=schema.target.quantile_levels,
    )
    return baseline, files


def _compute_values(
    evaluators: EvaluatorSet, metrics: Iterable[BoundMetric]
) -> tuple[dict[str, float], dict[str, tuple[float, ...]]]:
    """Return the defined overall values by metric key and, if there are several runs, those of each run."""
    values: dict[str, float] = {}
    run_values: dict[str, tuple[float, ...]] = {}
    for metric in (metric for metric in metrics if not metric.definition.reads_baseline):
        with suppress(ModelQualityError):
            if math.isnan(value := float(evaluators[OVERALL].compute(metric).values[0])):
                continue
            values[metric.stored_key] = round_stored_value(value)
            if evaluators.run_count > 1:
                run_values[metric.stored_key] = tuple(map(round_stored_value, evaluators.compute_run_values(metric)))
    return values, run_values
