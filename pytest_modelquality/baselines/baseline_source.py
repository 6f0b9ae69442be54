"""Another model's predictions as the baseline, from `baseline_file` or `evaluate(baseline=...)`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..aggregation.dask_backend import is_dask_frame
from ..aggregation.loading import load_predictions
from ..aggregation.plan import MAX_STORED_ROW_COUNT, AccumulationPlan
from ..aggregation.streaming import LoadedPredictions
from ..config.model_config import ModelConfig
from ..data.batch import PredictionBatch
from ..data.features import Features
from ..data.runs import get_runs
from ..exceptions import ModelQualityError
from ..formatting import format_count, format_percent
from ..io.progress import Progress
from ..io.raw_batch import FileSource
from .alignment import attach_baseline, list_class_labels, validate_unique_ids
from .row_matching import RowMatch, hash_rows, match_rows
lazy from ..data.matrices import build_name_error
lazy from ..data.quantiles import select_levels


def load_in_memory(source: Any, config: ModelConfig, progress: Progress) -> tuple[LoadedPredictions, PredictionBatch]:
    """Load either side of a comparison, and return it with all its rows."""
    size_error = ModelQualityError(
        f"Rows are paired with the baseline's in memory, for up to {MAX_STORED_ROW_COUNT:,} rows from files, batches "
        "or Dask. Join the old model's output to the predictions as baseline_pred (or baseline_score).",
        code="baseline_source_too_large",
    )

    def reject_stream(_: PredictionBatch) -> AccumulationPlan:
        raise size_error

    loaded = load_predictions(source, config._replace(keep_predictions=True), reject_stream, progress)
    batch, is_stream = loaded.evaluators.batch, isinstance(source, (FileSource, Iterator)) or is_dask_frame(source)
    if batch is None or (is_stream and len(batch) > MAX_STORED_ROW_COUNT):
        raise size_error
    return loaded, batch


def attach_baseline_source(
    batch: PredictionBatch, source: Any, config: ModelConfig, progress: Progress
) -> tuple[PredictionBatch, RowMatch, Features]:
    """Return the rows that `batch` shares with `source`, with the predictions of `source` as their baseline.

    The last item holds the features of `source` in those rows.
    """
    if batch.baseline is not None:
        raise ModelQualityError(
            "The baseline is given twice: as `baseline_file` or `baseline`, and as baseline_pred or baseline_score. "
            "Remove one.",
            code="conflicting_baselines",
        )
    input_options = config.input_options._replace(task=batch.target.task.family, references=frozendict())
    try:
        _, other = load_in_memory(
            source, config._replace(checks=(), input_options=input_options, predict=None, history=None), progress
        )
        validate_unique_ids(other)
    except ModelQualityError as error:
        raise error.with_context("In the baseline's predictions: ") from None
    if batch.output_names != other.output_names:
        raise build_name_error("the model", batch.output_names, "the baseline", other.output_names)
    if (batch.ids is None) != (other.ids is None):
        side = "the model's" if other.ids is None else "the baseline's"
        raise ModelQualityError(
            f"Only {side} predictions have row_id. Give it for both, or for neither to pair rows by position.",
            code="baseline_row_id_mismatch",
        )
    validate_unique_ids(batch)
    # The model's weights apply to both sides, so the baseline needs none.
    match = match_rows(replace(batch, weight=None), hash_rows(replace(other, weight=None)))
    _validate_overlap(match, config.min_overlap, batch)
    runs = [run.map(lambda values: values[match.baseline_indices]) for run in get_runs(other)]
    if not batch.target.is_classification and (batch.quantile_levels or other.quantile_levels):
        runs = [select_levels(run, other.quantile_levels, batch.quantile_levels) for run in runs]
    shared_batch = batch if not match.added_count else batch.take(match.current_indices)
    features = other.features.take(match.baseline_indices)
    return attach_baseline(shared_batch, runs, list_class_labels(other) or ()), match, features


def _validate_overlap(match: RowMatch, min_overlap: float | None, batch: PredictionBatch) -> None:
    has_row_ids, query_role = batch.ids is not None, ", query_id" if batch.target.is_ranking else ""
    if match.is_complete or (has_row_ids and min_overlap is not None and match.reaches_overlap(min_overlap)):
        return
    if not has_row_ids:
        advice = "Give row_id for both, which allows any order and, with `min_overlap: 80%`, other rows."
    elif min_overlap is None:
        advice = "To compare on the shared rows, set `min_overlap: 80%`."
    else:
        advice = f"`min_overlap` requires {format_percent(min_overlap, digits=6) if min_overlap else 'one row'}."
    raise ModelQualityError(
        f"The baseline's predictions have {format_count(match.baseline_row_count, 'row')} and the model's "
        f"{match.shared_count + match.added_count:,}, of which {match.shared_count:,} agree in "
        f"{'row_id' if has_row_ids else 'position'}{query_role} and y_true. {advice}",
        code="baseline_rows_mismatch",
        shared_count=match.shared_count,
        added_count=match.added_count,
        removed_count=match.removed_count,
    )
