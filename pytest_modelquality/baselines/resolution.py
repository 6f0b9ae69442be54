"""Selection of a model's baseline, and of the rows on which the two can be compared."""

from __future__ import annotations  # Otherwise the fields of a record resolve their lazy imports.

from collections.abc import Mapping
from typing import NamedTuple

from ..aggregation.evaluator_set import EvaluatorSet
from ..aggregation.schema import InputSchema
from ..aggregation.streaming import LoadedPredictions
from ..config.model_config import ModelConfig
from ..data.batch import PredictionBatch
from ..data.features import Features
from ..data.target import Task
from ..exceptions import ModelQualityError
from ..metrics.registry import BUILT_IN
from ..model_id import ModelId
from ..reasons import Reason
from .provider import BaselineProvider
lazy from ..data.quantiles import select_levels
lazy from .alignment import attach_baseline, compute_stored_indices, validate_unique_ids
lazy from .forecast_inputs import find_stale_values
lazy from .row_identity import find_row_change
lazy from .row_matching import RowMatch, match_rows
lazy from .serialization import Baseline, PredictionFileInfo
lazy from .store import BaselineStore
lazy from .stored_predictions import StoredPredictions, deserialize_predictions, validate_storable_size

_PER_CLASS_METRICS = frozenset(
    metric.name for metric in BUILT_IN if "class" in metric.parameters and metric.name not in ("roc_auc", "gini", "ks")
)
_DEFAULT_POSITIVE_LABELS = frozenset({"1", "True"})


class SourceBaseline(NamedTuple):
    """The result of `attach_baseline_source`."""

    shared_batch: PredictionBatch
    match: RowMatch
    features: Features  # The source's own, in the rows of `shared_batch`.


def resolve_baseline(
    store: BaselineStore | None,
    model_id: ModelId,
    loaded: LoadedPredictions,
    config: ModelConfig,
    source_baseline: SourceBaseline | None = None,
) -> tuple[BaselineProvider, EvaluatorSet]:
    """Return the model's baseline and the evaluators of all rows, which include its predictions if it has every row."""
    evaluators, schema = loaded.evaluators, loaded.evaluators.schema
    if config.keep_predictions:
        width = max(schema.target.score_width, len(schema.target.output_names))
        validate_storable_size(schema.row_count, width, evaluators.run_count)
    _validate_min_overlap(config, schema, has_source=source_baseline is not None)
    is_supplied = schema.has_baseline or source_baseline is not None
    provider = BaselineProvider(unavailable_reason=Reason("no_baseline" if store else "no_baseline_store"))
    if store and (baseline := store.baselines.get(model_id)):
        provider = _StoredBaselineResolver(store, baseline, loaded, config, is_supplied).resolve()
    if source_baseline:
        shared_batch, match, features = source_baseline
        provider = provider._replace(
            stored_values=frozendict(),
            evaluators=EvaluatorSet(shared_batch, evaluators.bins),
            overlap=None if match.is_complete else match,
            source_features=features,
        )
    shared_evaluators = provider.evaluators or evaluators
    has_all_rows = shared_evaluators.schema.row_count == schema.row_count
    return provider._replace(evaluators=shared_evaluators), shared_evaluators if has_all_rows else evaluators


def get_positive_label(schema: InputSchema) -> str | None:
    classes = schema.target.label_encoding
    return None if classes is None or classes.positive is None else classes.format_label(classes.positive)


def _list_missing_settings(config: ModelConfig, schema: InputSchema) -> tuple[str, ...]:
    """Return what `config` lacks to pair changed rows with a stored baseline's."""
    is_present = {
        "row_id": "row_id" in schema.roles,
        "keep_predictions": config.keep_predictions,
        "min_overlap": config.min_overlap is not None,
    }
    return tuple(name for name in is_present if not is_present[name])


def _validate_min_overlap(config: ModelConfig, schema: InputSchema, has_source: bool) -> None:
    if config.min_overlap is None or (config.min_overlap == 0 and (schema.has_baseline or has_source)):
        return
    missing_settings = [name for name in _list_missing_settings(config, schema) if name == "row_id" or not has_source]
    if missing_settings:
        requirements = {"row_id": "a row_id column", "keep_predictions": "`keep_predictions: true`"}
        raise ModelQualityError(
            f"`min_overlap` needs {' and '.join(requirements[name] for name in missing_settings)}, to find the rows "
            "that the baseline has too. With baseline_pred, `min_overlap: 0%` needs neither and allows any rows.",
            code="min_overlap_unsupported",
            missing_settings=missing_settings,
        )


class _StoredBaselineResolver(NamedTuple):
    store: BaselineStore
    baseline: Baseline
    loaded: LoadedPredictions
    config: ModelConfig
    is_supplied: bool  # The input or another source supplies the baseline's predictions, so stored ones are not used.

    def resolve(self) -> BaselineProvider:
        row_change = find_row_change(self.baseline, self.loaded)
        provider = self._resolve_changed_rows(row_change) if row_change else self._resolve_same_rows()
        target = self.loaded.evaluators.schema.target
        if self.baseline.history_digest or self.baseline.quantile_levels or target.quantile_levels:
            stale_values = find_stale_values(self.baseline, target.history_digest, target.quantile_levels)
            stored_values = {key: value for key, value in provider.stored_values.items() if key not in stale_values}
            provider = provider._replace(stored_values=stored_values, stale_values=stale_values)
        return provider._replace(stored=self.baseline, has_changed_rows=row_change is not None)

    def _resolve_same_rows(self) -> BaselineProvider:
        if reason := self._find_setting_change():
            return self._reject(reason)
        evaluators, file_info = self.loaded.evaluators, self.baseline.predictions
        provider, batch = BaselineProvider(self._select_comparable_values(), None), evaluators.batch
        if not self.config.keep_predictions or self.is_supplied or file_info is None or batch is None:
            return provider
        stored_indices = compute_stored_indices(batch)
        runs = [run.map(lambda values: values[stored_indices]) for run in self._read_predictions(file_info).runs]
        batch = attach_baseline(batch, runs, file_info.class_labels or ())
        return provider._replace(has_stored_predictions=True, evaluators=EvaluatorSet(batch, evaluators.bins))

    def _resolve_changed_rows(self, row_change: Reason) -> BaselineProvider:
        evaluators, file_info, min_overlap = self.loaded.evaluators, self.baseline.predictions, self.config.min_overlap
        schema, batch = evaluators.schema, evaluators.batch
        if self.baseline.task != schema.target.task.family:
            return self._reject(row_change)
        if self.is_supplied and min_overlap == 0:
            reason = self._find_setting_change()
            return self._reject(reason) if reason else BaselineProvider(unavailable_reason=None)
        missing_settings = _list_missing_settings(self.config, schema)
        if missing_settings or min_overlap is None or batch is None or not (file_info and file_info.has_row_hashes):
            return self._reject(row_change, missing_settings=missing_settings, is_supplied=self.is_supplied)
        validate_unique_ids(batch)
        stored = self._read_predictions(file_info)
        match = match_rows(batch, stored.row_hashes)
        if not match.reaches_overlap(min_overlap):
            counts = {"shared_count": match.shared_count, "old_count": match.baseline_row_count}
            return self._reject(Reason("overlap_too_small", counts), min_overlap=min_overlap)
        if reason := self._find_setting_change():
            return self._reject(reason)
        provider = BaselineProvider(unavailable_reason=None, overlap=match)
        if self.is_supplied:
            return provider
        runs = [run.map(lambda values: values[match.baseline_indices]) for run in stored.runs]
        try:
            batch = attach_baseline(batch.take(match.current_indices), runs, file_info.class_labels or ())
        except ModelQualityError as error:
            if error.code != "baseline_class_mismatch":
                raise
            return self._reject(Reason("score_classes_changed"))  # New rows may bring a new class.
        return provider._replace(has_stored_predictions=True, evaluators=EvaluatorSet(batch, evaluators.bins))

    def _read_predictions(self, file_info: PredictionFileInfo) -> StoredPredictions:
        content, display_name = self.store.read_predictions(file_info)
        row_count, run_count = self.baseline.row_count, self.baseline.run_count
        stored = deserialize_predictions(content, display_name, file_info, row_count, run_count)
        levels = self.loaded.evaluators.schema.target.quantile_levels
        if file_info.quantile_levels != levels:
            return stored._replace(runs=[select_levels(run, file_info.quantile_levels, levels) for run in stored.runs])
        return stored

    def _reject(self, reason: Reason, **parameters: object) -> BaselineProvider:
        revision_name = self.store.revision.name if self.store.revision else None
        reason = Reason(reason.code, {**reason.parameters, **parameters, "revision": revision_name})
        return BaselineProvider(unavailable_reason=reason, is_incompatible=True)

    def _find_setting_change(self) -> Reason | None:
        """Return why the baseline cannot be compared with the current input, whatever the rows."""
        old_label, new_label = self.baseline.positive_label, get_positive_label(self.loaded.evaluators.schema)
        is_same_class = old_label == new_label or {old_label, new_label} == _DEFAULT_POSITIVE_LABELS
        if not (is_same_class or self._has_one_default_positive_class()):
            return Reason("positive_class_changed", {"old_label": old_label, "new_label": new_label})
        if self.is_supplied and not self.baseline.has_baseline_columns:
            return Reason("baseline_columns_added")
        return None

    def _has_one_default_positive_class(self) -> bool:
        """Return whether one side of a binary task has the default positive class, and the other has none."""
        schema = self.loaded.evaluators.schema
        labels = {self.baseline.positive_label, get_positive_label(schema)}
        return schema.target.task is Task.BINARY and None in labels and not labels.isdisjoint(_DEFAULT_POSITIVE_LABELS)

    def _select_comparable_values(self) -> Mapping[str, float]:
        if not self._has_one_default_positive_class():
            return self.baseline.metrics
        return {key: value for key, value in self.baseline.metrics.items() if not _depends_on_positive_class(key)}


def _depends_on_positive_class(metric_key: str) -> bool:
    name, _, arguments = metric_key.partition("(")
    return name in _PER_CLASS_METRICS and "class=" not in arguments and "average=" not in arguments
