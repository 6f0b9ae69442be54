"""Completion of a forecast's rows, once they are all in memory, with their clusters and their history."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from ..config.model_config import ModelConfig
from ..data.arrays import InvalidRowsError
from ..data.batch import PredictionBatch
from ..data.forecast import add_clusters, validate_unique_forecasts
from ..data.options import InputOptions
from ..exceptions import ModelQualityError
from ..io.batching import iter_numbered_batches
from ..io.raw_batch import FileSource, RawBatch
from .dask_backend import is_dask_frame, iter_partitions
lazy from ..data.history_join import attach_history
lazy from ..data.history_table import (
    HistoryTable,
    concatenate_history_tables,
    get_history_columns,
    read_history_table,
    sort_history_table,
)
lazy from ..io.files import read_files

MAX_HISTORY_ROW_COUNT = 200_000_000


def complete_forecast(batch: PredictionBatch, config: ModelConfig, has_row_ids: bool) -> PredictionBatch:
    """Validate `batch`, whose runs are pivoted, and add its clusters and the history of `config`."""
    validate_unique_forecasts(batch, has_row_ids)
    batch = add_clusters(batch)
    if config.history is None:
        return batch
    if not batch.is_time_series:
        raise ModelQualityError(
            "A history is for forecasts of one number, which have the role time and, for several series, series_id.",
            code="history_without_forecast",
        )
    try:
        table = _load_history(config.history, config.input_options, has_series="series_id" in batch.keys)
        return attach_history(batch, table)
    except ModelQualityError as error:
        raise error.with_context("In the history: ") from None


def _load_history(source: Any, options: InputOptions, has_series: bool) -> HistoryTable:
    tables, row_count = [], 0
    for raw_batch in _iter_raw_batches(source, options, has_series):
        try:
            table = read_history_table(raw_batch.data, options, has_series)
        except InvalidRowsError as error:
            raise error.with_locations(raw_batch.locate_row) if raw_batch.locate_row else error from None
        if (row_count := row_count + len(table.targets)) > MAX_HISTORY_ROW_COUNT:
            raise ModelQualityError(
                f"It is loaded into memory, and exceeds the limit of {MAX_HISTORY_ROW_COUNT:,} rows.",
                code="history_too_large",
            )
        if len(table.targets):
            tables.append(deepcopy(table) if isinstance(source, Iterator) else table)  # It may reuse its buffers.
    if not tables:
        raise ModelQualityError("It has no rows.", code="no_rows")
    return sort_history_table(tables[0] if len(tables) == 1 else concatenate_history_tables(tables))


def _iter_raw_batches(source: Any, options: InputOptions, has_series: bool) -> Iterable[RawBatch]:
    if isinstance(source, FileSource):
        columns = {role: (name,) for role, name in get_history_columns(options, has_series).items()}
        file_options = options._replace(columns=columns, task="regression", has_outputs=False)
        return read_files(source.pattern, source.base_directory, file_options, (), False, ())
    if is_dask_frame(source):
        return iter_partitions(source)
    return iter_numbered_batches(source) if isinstance(source, Iterator) else [RawBatch(source)]
