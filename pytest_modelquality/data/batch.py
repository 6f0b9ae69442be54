"""A validated batch of rows. Later layers trust its arrays and never write to them."""

from __future__ import annotations  # Otherwise the fields of a record resolve their lazy imports.

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..exceptions import ModelQualityError
from ..formatting import format_list, format_literal, suggest_names
from .arrays import Array
from .columns import Column, Level, build_numeric_column, from_levels
from .date_parts import DATE_PARTS, parse_date_part
from .features import Features
from .label_encoding import LabelEncoding
from .target import FORECAST_ROLES, INTERNAL_KEYS, ScoreLayout, TargetSpec, get_score_layout
lazy from .history import History
lazy from .periods import compute_part_column


@dataclass(frozen=True)
class ModelKey:
    """Identifies one of the models in a batch, and names the roles that hold its outputs."""

    name: str
    pred_role: str
    score_role: str

    @property
    def quantile_role(self) -> str:
        return f"{self.pred_role.removesuffix('_pred')}_quantiles"


CANDIDATE = ModelKey("candidate", "y_pred", "y_score")
BASELINE = ModelKey("baseline", "baseline_pred", "baseline_score")
MODEL_KEYS = (CANDIDATE, BASELINE)
_SEGMENT_KEYS = ("time", "horizon")


def build_reference_key(name: str) -> ModelKey:
    """Return the key of the model that the setting `references` calls `name`."""
    return ModelKey(name, f"{name}.y_pred", f"{name}.y_score")


@dataclass(frozen=True)
class ModelOutput:
    """One model's predictions (float64 values or class indices) and its scores or quantiles.

    With the user's `predict`, the candidate has a `probe`, and `probe_indices` has each row's index in the probe.
    """

    pred: Array | None
    score: Array | None = None
    is_derived: bool = False  # `pred` was computed from `score`.
    probe: object = None  # Read it with `get_probe`, whose module depends on this one.
    probe_indices: Array | None = None

    @property
    def score_layout(self) -> ScoreLayout:
        return get_score_layout(self.score)

    def require_pred(self) -> Array:
        """Return `pred`, which is absent only if a classifier gave nothing but a vector of logits."""
        if self.pred is None:
            raise TypeError("The model output has no predictions.")
        return self.pred

    def require_score(self) -> Array:
        """Return `score`, which the caller knows to be present."""
        if self.score is None:
            raise TypeError("The model output has no scores.")
        return self.score

    def map(self, transform: Callable[[Array], Array]) -> ModelOutput:
        """Apply `transform`, which selects or copies rows, to the arrays that are present."""
        arrays = self.pred, self.score, self.probe_indices
        pred, score, probe_indices = (None if values is None else transform(values) for values in arrays)
        return ModelOutput(pred, score, self.is_derived, self.probe, probe_indices)


@dataclass(frozen=True)
class PredictionBatch:
    """Targets, the outputs of one or more models, and further columns, all with the same rows."""

    y: Array  # float64 targets, or class indices.
    outputs: Mapping[ModelKey, ModelOutput]  # CANDIDATE is always present, and comes first.
    weight: Array | None = None
    ids: Column | None = None  # For a `row_id` of several columns, the hashes of `id_parts`.
    features: Features = field(default_factory=lambda: Features({}))
    label_encoding: LabelEncoding | None = None  # Read it through `target`.
    declared_classes: tuple[Level, ...] | None = None  # The order of classes that the user gave.
    source_indices: Array | None = None  # Row indices in the whole input, if this batch is a subset of it.
    column_roles: Mapping[str, str] = frozendict()  # The role of each column that the setting `columns` names.
    narrow_dtypes: Mapping[str, frozenset[str]] = frozendict()  # By role, before widening to float64.
    score_names: Mapping[str, tuple[str, ...]] = frozendict()  # Score column names by role, until `resolve_labels`.
    clusters: Column | None = None  # The role `cluster_id`.
    runs: Column | None = None  # The role `run_id`.
    id_parts: Mapping[str, Column] = frozendict()  # The columns of a `row_id` that has several, by name.
    keys: Mapping[str, Column] = frozendict()  # The `KEY_ROLES` that are present, and columns derived from roles.
    # With several outputs or labels, `y` and the arrays of `outputs` have one column for each of these names.
    output_names: tuple[Level, ...] = ()
    quantile_levels: tuple[float, ...] = ()  # Read these two through `target`.
    history: History | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def target(self) -> TargetSpec:
        score = next((output.score for output in self.outputs.values() if output.score is not None), None)
        score_width = 0 if score is None else 1 if score.ndim == 1 or self.output_names else score.shape[1]
        return TargetSpec(
            self.label_encoding,
            score_width,
            is_ranking="query_id" in self.keys,
            output_names=self.output_names,
            quantile_levels=self.quantile_levels,
            is_forecast=self.has_forecast_roles and self.label_encoding is None,
            history=self.history,
        )

    @property
    def has_forecast_roles(self) -> bool:
        return "query_id" not in self.keys and any(role in self.keys for role in FORECAST_ROLES)

    @property
    def is_time_series(self) -> bool:
        """Whether the rows are forecasts of numbers, and have the role `time`."""
        return self.target.is_forecast and "time" in self.keys

    @property
    def candidate(self) -> ModelOutput:
        return self.outputs[CANDIDATE]

    @property
    def baseline(self) -> ModelOutput | None:
        return self.outputs.get(BASELINE)

    @property
    def id_columns(self) -> dict[str, Column]:
        """The columns of `row_id`, `cluster_id` and `run_id` that are present, and `keys`, by role."""
        columns = {"row_id": self.ids, "cluster_id": self.clusters, "run_id": self.runs, **self.keys}
        return {role: column for role, column in columns.items() if column is not None}

    @property
    def segment_keys(self) -> dict[str, Column]:
        """The `keys` that `anywhere` and the segment finder treat as features."""
        return {name: self.keys[name] for name in _SEGMENT_KEYS if name in self.keys and name not in self.features}

    @property
    def roles(self) -> list[str]:
        """The roles that the user gave."""
        values_by_role = {"y_true": self.y, "sample_weight": self.weight, **self.id_columns}
        values_by_role["history"] = self.history.targets if self.history else None
        for key, output in self.outputs.items():
            values_by_role[key.pred_role] = None if output.is_derived else output.pred
            values_by_role[key.quantile_role if self.quantile_levels else key.score_role] = output.score
        return [role for role, values in values_by_role.items() if values is not None]

    def with_output(self, key: ModelKey, output: ModelOutput) -> PredictionBatch:
        """Return a batch in which the model `key` is added or replaced."""
        return replace(self, outputs={**self.outputs, key: output})

    def map_outputs(self, transform: Callable[[Array], Array]) -> dict[ModelKey, ModelOutput]:
        """Return `outputs` with `transform` applied to every array."""
        return {key: output.map(transform) for key, output in self.outputs.items()}

    def get_source_indices(self, row_indices: Array | None = None) -> Array:
        """Return the indices that the given rows, or all rows, have in the whole input."""
        if row_indices is None:
            return np.arange(len(self)) if self.source_indices is None else self.source_indices
        return row_indices if self.source_indices is None else self.source_indices[row_indices]

    def get_id_values(self) -> Array:
        """Return each row's id for display. An id of several columns is the text of their values."""
        if self.ids is None:
            raise TypeError("The batch has no row ids.")
        if not self.id_parts:
            return _decode_column(self.ids)
        rows = zip(*(_decode_column(part).tolist() for part in self.id_parts.values()), strict=True)
        return np.array([", ".join(map(format_literal, row)) for row in rows], object)

    def format_row_labels(self) -> tuple[str, list[str]]:
        """Return "id" and each row's id or, without ids, "index" and each row's index in the whole input."""
        name, values = ("id", self.get_id_values()) if self.ids else ("index", self.get_source_indices())
        return name, list(map(format_literal, values.tolist()))

    def take(self, row_indices: Array) -> PredictionBatch:
        return replace(
            self,
            y=self.y[row_indices],
            outputs=self.map_outputs(lambda values: values[row_indices]),
            weight=None if self.weight is None else self.weight[row_indices],
            ids=self.ids and self.ids.take(row_indices),
            clusters=self.clusters and self.clusters.take(row_indices),
            runs=self.runs and self.runs.take(row_indices),
            id_parts={name: part.take(row_indices) for name, part in self.id_parts.items()},
            keys={name: column.take(row_indices) for name, column in self.keys.items()},
            features=self.features.take(row_indices),
            source_indices=self.get_source_indices(row_indices),
        )

    def get_column(self, name: str) -> Column:
        """Return the feature, role or date part `name` as a column for a scope."""
        if name in self.features:
            return self.features[name]
        name = self.column_roles.get(name, name)
        if part := parse_date_part(name):
            return compute_part_column(self.features.apply_date_format(self.get_column(part.source)), part)
        if name == "row_id" and self.id_parts:
            raise ModelQualityError(
                f"row_id has several columns, so a scope must name them: {format_list(self.id_parts)}.",
                code="composite_row_id_in_scope",
                columns=list(self.id_parts),
            )
        if column := self.id_columns.get(name):
            return column.to_uniform_type()
        values_by_role = {
            "y_true": self.y,
            **{key.pred_role: output.pred for key, output in reversed(list(self.outputs.items()))},  # First runs.
            "sample_weight": self.weight,
            "y_score": self.candidate.score if self.target.score_layout is ScoreLayout.VECTOR else None,
        }
        if (values := values_by_role.get(name)) is None:
            column_names = [*self.features, *(role for role, values in values_by_role.items() if values is not None)]
            column_names += (key for key in self.id_columns if key not in INTERNAL_KEYS)
            hint = "" if self.features else " Supply it beside y_true and y_pred."
            if name.endswith(")") and name[:-1].partition("(")[2] in column_names:
                hint = f" The date parts are {format_list(DATE_PARTS)}."
            raise ModelQualityError(
                f"There is no column {name!r}. {suggest_names(name, column_names, 'columns')}{hint}",
                code="unknown_column",
                column=name,
                available=column_names,
            )
        if self.target.is_classification and values.dtype.kind == "i":
            return from_levels(values, self.target.classes.names)
        return build_numeric_column(values, self.narrow_dtypes.get(name, ()))


def _decode_column(column: Column) -> Array:
    """Return each row's value."""
    if column.levels is None:
        return column.values
    codes, levels = column.encode()
    return np.array(levels, object)[codes]


def select_score_columns(batch: PredictionBatch, indices_by_role: Mapping[str, Sequence[int]]) -> PredictionBatch:
    """Return `batch` with the columns of each score role in the given order."""
    for key, output in batch.outputs.items():
        column_indices = list(indices_by_role.get(key.score_role, ()))
        if output.score is not None and column_indices != sorted(column_indices):
            batch = batch.with_output(key, replace(output, score=output.score.take(column_indices, axis=1)))
    return batch
