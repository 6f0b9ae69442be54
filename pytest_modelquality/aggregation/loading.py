"""Creation of evaluators from any source of predictions: in memory if the rows fit, and otherwise as a stream."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..config.model_config import ModelConfig
from ..data.arrays import MutationDetector
from ..data.batch import PredictionBatch
from ..data.date_parts import add_source_columns
from ..data.digest_level import DigestLevel
from ..data.label_resolution import resolve_labels
from ..data.predictions import Predictions
from ..data.snapshots import FeatureSnapshot
from ..data.target import FORECAST_ROLES
from ..data.validation import read_batch
from ..exceptions import ModelQualityError
from ..io.progress import Progress
from ..io.raw_batch import FileSource, RawBatch
from .dask_backend import has_matrix_targets, is_dask_frame, iter_partitions, load_dask_frame
from .evaluator_set import EvaluatorSet
from .plan import LARGE_ROW_COUNT, MAX_STORED_ROW_COUNT, PlanFactory
from .streaming import LoadedPredictions, build_no_rows_error, load_stream
lazy from ..data.concatenation import concatenate_batches, copy_batch
lazy from ..data.fingerprint import compute_fingerprint
lazy from ..data.forecast import add_time_keys
lazy from ..data.matrices import validate_matrix_size
lazy from ..data.model_probe import attach_probe
lazy from ..data.row_digest import digest_features
lazy from ..data.run_pivot import pivot_runs, validate_scope_columns
lazy from ..io.batching import iter_numbered_batches, iter_validated_batches
lazy from ..io.files import find_files, read_files, read_with_retry
lazy from .forecast_loading import complete_forecast
lazy from .sampling import Sample, Sampler, compute_cutoff, sample_rows

# A report may be read after the user's arrays were reused. Inputs up to this size are copied, which is cheap.
_MAX_COPIED_VALUES = 50_000
# The runs are paired row by row, so a stream with `run_id` is loaded into memory. This limits all runs together.
MAX_RUN_ROW_COUNT = 20_000_000
MAX_FORECAST_ROW_COUNT = 50_000_000  # So is a forecast, because its series span batches.


def load_predictions(
    source: Any,
    model_config: ModelConfig,
    create_plan: PlanFactory,
    progress: Progress,
    digest_level: DigestLevel = DigestLevel.NONE,
) -> LoadedPredictions:
    """Load `source`. `create_plan` is called only if the rows do not stay in memory.

    With `keep_predictions`, a stream is loaded into memory too, up to one batch past the size that can be stored.
    With `run_id` or a forecast's roles, it always is.
    """
    with progress:
        if isinstance(source, FileSource):
            return read_with_retry(partial(_load_files, source, model_config, create_plan, progress, digest_level))
        if is_dask_frame(source) and (
            model_config.keep_predictions
            or _needs_all_rows(model_config)
            or has_matrix_targets(source, model_config.input_options)
        ):
            return _load_raw_batches(iter_partitions(source), model_config, create_plan, progress, digest_level)
        if is_dask_frame(source):
            feature_names = (
                None if _needs_all_features(model_config, digest_level) else _collect_used_columns(model_config)
            )
            return load_dask_frame(
                source, model_config.input_options, feature_names, create_plan, progress, digest_level
            )
        if isinstance(source, Iterator):
            return _load_raw_batches(iter_numbered_batches(source), model_config, create_plan, progress, digest_level)
        return _load_arrays(source, model_config)


def _load_arrays(source: Any, model_config: ModelConfig) -> LoadedPredictions:
    mutation_detector, snapshot = MutationDetector(), FeatureSnapshot()
    batch = read_batch(source, model_config.input_options, mutation_detector, snapshot)
    if batch.y.size * max(batch.target.score_width, 1) <= _MAX_COPIED_VALUES:
        batch, mutation_detector = _copy_non_feature_columns(batch), MutationDetector()
    return _load_batch(batch, model_config, source)._replace(
        is_unmodified=lambda: mutation_detector.is_unmodified() and snapshot.is_unmodified()
    )


def _load_raw_batches(
    raw_batches: Iterable[RawBatch],
    model_config: ModelConfig,
    create_plan: PlanFactory,
    progress: Progress,
    digest_level: DigestLevel,
) -> LoadedPredictions:
    batches = iter_validated_batches(raw_batches, model_config.input_options, progress)
    if (first_batch := next(batches, None)) is not None:
        batches = chain(iter([first_batch]), batches)  # An exhausted iterator frees its list.
        if _needs_all_rows(model_config, first_batch):
            return _load_all_batches(batches, model_config)
        del first_batch
    if model_config.keep_predictions and (
        head := _read_head(map(copy_batch, batches), _get_max_retained_rows(model_config))
    ):
        return _load_batch(concatenate_batches(head), model_config)
    sampler = Sampler(model_config.input_options)
    return load_stream(
        sampler.observe_batches(batches),
        create_plan,
        lambda evaluators: sampler.compute(evaluators.schema.target),
        digest_level,
    )


def _load_files(
    source: FileSource,
    model_config: ModelConfig,
    create_plan: PlanFactory,
    progress: Progress,
    digest_level: DigestLevel,
    is_optimistic: bool,
) -> LoadedPredictions:
    options, used_columns = model_config.input_options, _collect_used_columns(model_config)
    filter_columns = {condition.column for check in model_config.checks for condition in check.scope.where}
    filter_columns |= options.reference_columns

    def read_batches(read_all_features: bool, is_optimistic: bool = is_optimistic) -> Iterator[PredictionBatch]:
        progress.reset()
        raw_batches = read_files(
            source.pattern,
            source.base_directory,
            options,
            used_columns,
            read_all_features,
            filter_columns,
            is_optimistic,
        )
        return iter_validated_batches(raw_batches, options, progress)

    def stat_files() -> list[tuple[Path, int, int]]:
        return [
            (path, (stat := path.stat()).st_size, stat.st_mtime_ns)
            for path in find_files(source.pattern, source.base_directory)
        ]

    if _needs_all_rows(model_config):
        return _load_all_batches(read_batches(read_all_features=True), model_config)
    batches = read_batches(
        read_all_features=_needs_all_features(model_config, digest_level) or model_config.keep_predictions
    )
    initial_stats = stat_files()
    head = _read_head(batches, _get_max_retained_rows(model_config))
    if not head:
        raise ModelQualityError(f"{source.pattern} has no rows.", code="no_rows", pattern=source.pattern)
    if _needs_all_rows(model_config, head[0]):
        return _load_all_batches(read_batches(read_all_features=True), model_config)
    if model_config.keep_predictions:
        return _load_batch(concatenate_batches(head), model_config)

    def sample_files(evaluators: EvaluatorSet, is_optimistic: bool) -> Sample | None:
        sampler = Sampler(options, compute_cutoff(evaluators.schema))
        for batch in read_batches(True, is_optimistic):
            sampler.update(batch)
        return sampler.compute(evaluators.schema.target)

    def draw_sample(evaluators: EvaluatorSet) -> Sample | None:
        """Read the files again, so that a run that passes never reads the other features."""
        with suppress(ModelQualityError, OSError), progress:
            if stat_files() == initial_stats:
                return read_with_retry(partial(sample_files, evaluators))
        return _sample_retained_rows(evaluators)

    def compute_feature_digests() -> dict[str, str]:
        with suppress(ModelQualityError, OSError), progress:
            if stat_files() == initial_stats:
                return digest_features(read_batches(read_all_features=True))
        return {}

    if sum(map(len, head)) <= LARGE_ROW_COUNT:
        loaded = _load_batch(concatenate_batches(head), model_config)._replace(draw_sample=draw_sample)
    else:
        head_batches = (head.pop(0) for _ in range(len(head)))  # Free each batch once it is accumulated.
        loaded = load_stream(chain(head_batches, batches), create_plan, draw_sample, digest_level)
    return loaded._replace(compute_feature_digests=compute_feature_digests)


def _load_all_batches(batches: Iterator[PredictionBatch], model_config: ModelConfig) -> LoadedPredictions:
    """Load a forecast, or an input with `run_id` or with several outputs. None can be evaluated as a stream."""
    head = _read_head(map(copy_batch, batches), MAX_RUN_ROW_COUNT)
    if not head:
        raise build_no_rows_error()
    if head[0].runs is None and not head[0].output_names:
        head += _read_head(map(copy_batch, batches), MAX_FORECAST_ROW_COUNT - sum(map(len, head)))
        if sum(map(len, head)) > MAX_FORECAST_ROW_COUNT:
            raise ModelQualityError(
                f"A forecast is loaded into memory, and exceeds the limit of {MAX_FORECAST_ROW_COUNT:,} rows. "
                "Evaluate fewer series or cutoffs.",
                code="too_many_forecast_rows",
                limit=MAX_FORECAST_ROW_COUNT,
            )
    elif sum(map(len, head)) > MAX_RUN_ROW_COUNT:
        raise ModelQualityError(
            f"With run_id or several outputs, all rows are loaded into memory, and these exceed the limit of "
            f"{MAX_RUN_ROW_COUNT:,} over all runs. Evaluate fewer runs or a sample of the rows.",
            code="too_many_run_rows",
            limit=MAX_RUN_ROW_COUNT,
        )
    return _load_batch(concatenate_batches(head), model_config)


def _load_batch(batch: PredictionBatch, model_config: ModelConfig, source: Any = None) -> LoadedPredictions:
    """Load all rows. `source` is the object that they were read from, if it is in memory."""
    if not len(batch):
        raise build_no_rows_error()
    batch = resolve_labels(batch, model_config.input_options)
    run_labels: tuple[str, ...] = ()
    has_row_ids = batch.ids is not None
    if batch.has_forecast_roles:
        batch = add_time_keys(batch, model_config.input_options.date_format)
    if batch.runs is not None:
        used_columns = add_source_columns(_collect_used_columns(model_config))
        validate_scope_columns(batch, used_columns)
        batch, run_labels = pivot_runs(batch, batch.features if _uses_anywhere(model_config) else used_columns)
    elif source is not None and not batch.output_names and (predict := _get_predict(source, model_config)) is not None:
        batch = attach_probe(batch, source, predict, model_config.input_options)
    if batch.has_forecast_roles or model_config.history is not None:
        batch = complete_forecast(batch, model_config, has_row_ids)
    return LoadedPredictions(
        EvaluatorSet(batch, model_config.bins),
        cache(lambda: str(compute_fingerprint(batch))),
        _sample_retained_rows,
        run_labels=run_labels,
    )


def _get_predict(source: Any, model_config: ModelConfig) -> object:
    return source.predict if model_config.predict is None and isinstance(source, Predictions) else model_config.predict


def _get_max_retained_rows(model_config: ModelConfig) -> int:
    """With `keep_predictions`, an input that exceeds this is rejected later, so its other rows are never needed."""
    return MAX_STORED_ROW_COUNT if model_config.keep_predictions else LARGE_ROW_COUNT


def _read_head(batches: Iterator[PredictionBatch], max_row_count: int) -> list[PredictionBatch]:
    """Consume `batches` until they end or exceed `max_row_count` rows."""
    head, row_count = [], 0
    for batch in batches:
        head.append(batch)
        row_count += len(batch)
        if batch.output_names:
            validate_matrix_size(row_count, len(batch.output_names))
        if row_count > max_row_count:
            break
    return head


def _copy_non_feature_columns(batch: PredictionBatch) -> PredictionBatch:
    weight = None if batch.weight is None else batch.weight.copy()
    ids = batch.ids and batch.ids.take(np.arange(len(batch)))
    return replace(batch, y=batch.y.copy(), outputs=batch.map_outputs(np.array), weight=weight, ids=ids)


def _sample_retained_rows(evaluators: EvaluatorSet) -> Sample | None:
    return None if evaluators.batch is None else sample_rows(evaluators.batch)


def _collect_used_columns(model_config: ModelConfig) -> set[str]:
    names = {name for check in model_config.checks for name in check.scope.columns | check.metric.columns}
    return names | model_config.input_options.reference_columns


def _needs_all_rows(model_config: ModelConfig, first_batch: PredictionBatch | None = None) -> bool:
    """Return whether the input cannot be a stream, by its first batch or, before that is read, by the config."""
    if model_config.history is not None:
        return True
    if first_batch is None:
        return any(role in model_config.input_options.columns for role in ("run_id", *FORECAST_ROLES))
    return first_batch.runs is not None or bool(first_batch.output_names) or first_batch.has_forecast_roles


def _needs_all_features(model_config: ModelConfig, digest_level: DigestLevel) -> bool:
    return digest_level is DigestLevel.ALL_FEATURES or _uses_anywhere(model_config)


def _uses_anywhere(model_config: ModelConfig) -> bool:
    return any(check.scope.anywhere for check in model_config.checks)
