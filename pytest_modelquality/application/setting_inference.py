"""Inference of the settings that a table or file leaves evident, for `init` and the command."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..aggregation.dask_backend import is_dask_frame
from ..data.batch import PredictionBatch
from ..data.label_encoding import has_default_positive
from ..data.options import InputOptions
from ..exceptions import ModelQualityError
from ..formatting import format_literal
from ..io.batching import validate_raw_batch
from ..io.files import read_files, read_with_retry
from ..io.raw_batch import FileSource, RawBatch
from ..io.role_names import list_id_candidates, propose_quantiles, propose_roles

_MISSING_ROLE_CODES = ("missing_header", "missing_column", "missing_role")
_MAX_INFERRED_CLASS_COUNT = 20  # More distinct integers are read as counts.


class InferredInput(NamedTuple):
    options: InputOptions  # The given options, with the inferred ones.
    settings: dict[str, Any]  # The inferred ones, by their key in metrics.yml.
    batch: PredictionBatch | None = None  # The first rows, with unresolved labels.


def infer_input(
    source: Any, options: InputOptions, *, with_columns: bool = True, with_positive: bool = False
) -> InferredInput:
    """Infer a task of integer labels, if `with_columns` roles by name, and if `with_positive` the class to detect.

    A stream that can be read only once is left as it is.
    """
    if isinstance(source, Iterator) or is_dask_frame(source):
        return InferredInput(options, {})
    try:
        inferred, batch = (
            _infer_roles(source, options) if with_columns else (options, _read_first_batch(source, options))
        )
    except ModelQualityError as error:
        if error.code != "ambiguous_matrix_task" or error.parameters["is_one_hot"]:
            raise
        multilabel_options = options._replace(task="classification", declared_task="multilabel")
        result = infer_input(source, multilabel_options, with_columns=with_columns)
        return result._replace(settings={**result.settings, "task": "multilabel"})
    if inferred.task is None and _has_integer_labels(batch):
        inferred = inferred._replace(task="classification")
        batch = _read_first_batch(source, inferred)
    if with_columns and not batch.id_columns and (name := _find_id_column(batch)):
        inferred = inferred._replace(columns={**inferred.columns, "row_id": (name,)})
    if with_positive and inferred.positive is None:
        inferred = inferred._replace(positive=_infer_positive_class(batch))
    columns: dict[str, Any] = {
        role: names[0] for role, names in inferred.columns.items() if role not in options.columns
    }
    quantiles = propose_quantiles(batch.features, inferred.columns.get("y_pred", ("y_pred",))[0])
    if with_columns and quantiles and batch.target.is_forecast and not batch.quantile_levels:
        columns["y_quantiles"] = quantiles
        inferred = inferred._replace(
            columns={**inferred.columns, "y_quantiles": tuple(quantiles.values())},
            quantile_levels={"y_quantiles": tuple(quantiles)},
        )
        batch = _read_first_batch(source, inferred)
    settings: dict[str, Any] = {
        "columns": columns,
        "task": inferred.task if options.task is None else None,
        "positive": inferred.positive if options.positive is None else None,
    }
    return InferredInput(inferred, {key: value for key, value in settings.items() if value}, batch)


def _read_first_batch(source: Any, options: InputOptions) -> PredictionBatch:
    if not isinstance(source, FileSource):
        return validate_raw_batch(RawBatch(source), options)
    read = partial(read_files, source.pattern, source.base_directory, options, (), True, ())
    return read_with_retry(lambda is_optimistic: validate_raw_batch(next(read(is_optimistic)), options))


def _infer_roles(source: Any, options: InputOptions) -> tuple[InputOptions, PredictionBatch]:
    """Return options under which `source` has a target and an output. The error of a missing role lists the columns."""
    try:
        return options, _read_first_batch(source, options)
    except ModelQualityError as error:
        column_names = error.parameters.get("columns") or error.parameters.get("available")
        if error.code not in _MISSING_ROLE_CODES or not (roles := propose_roles(column_names or (), options.columns)):
            raise

    def add_roles(roles: dict[str, str]) -> InputOptions:
        return options._replace(columns={**{role: (name,) for role, name in roles.items()}, **options.columns})

    if "y_pred" in roles and "y_score" not in {*roles, *options.columns} and options.task != "regression":
        # A column named "prediction" often holds a binary classifier's probabilities.
        score_options = add_roles({"y_score" if role == "y_pred" else role: name for role, name in roles.items()})
        with suppress(ModelQualityError):
            batch = _read_first_batch(source, score_options)
            if batch.target.is_ranking or _has_binary_probabilities(batch):
                return score_options, batch
    if options.task == "regression":
        roles.pop("y_score", None)
    return add_roles(roles), _read_first_batch(source, add_roles(roles))


def _has_binary_probabilities(batch: PredictionBatch) -> bool:
    scores = batch.candidate.require_score()
    return batch.target.class_count == 2 and bool(((scores >= 0) & (scores <= 1)).all() and (scores % 1).any())


def _has_integer_labels(batch: PredictionBatch) -> bool:
    """Return whether a batch that was read as regression has few integer targets, and predicts only those."""
    if batch.target.task.family != "regression" or batch.keys or batch.y.ndim > 1 or batch.candidate.pred is None:
        return False
    labels = np.unique(batch.y)
    has_few_labels = len(labels) <= min(_MAX_INFERRED_CLASS_COUNT, max(len(batch) // 5, 2))
    return has_few_labels and not (labels % 1).any() and bool(np.isin(batch.candidate.pred, labels).all())


def _find_id_column(batch: PredictionBatch) -> str | None:
    for name in list_id_candidates(list(batch.features)):
        with suppress(ModelQualityError):  # The column holds lists.
            _, levels = batch.features[name].encode()
            if len(levels) == len(batch) and None not in levels:
                return name
    return None


def _infer_positive_class(batch: PredictionBatch) -> str | None:
    """For two classes without a default, return the one with the higher mean score, or else the rarer."""
    labels = batch.target.classes.targets if batch.target.is_classification else ()
    if len(labels) != 2 or has_default_positive(labels):
        return None
    class_counts = np.bincount(batch.y, minlength=2)
    if batch.target.score_width == 1 and batch.candidate.score is not None:
        class_index = (np.bincount(batch.y, batch.candidate.score, 2) / np.maximum(class_counts, 1)).argmax()
    else:
        class_index = class_counts.argmin()
    return format_literal(labels[class_index])
