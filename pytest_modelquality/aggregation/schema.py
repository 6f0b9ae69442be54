"""The properties of the whole input, which remain known after a stream's rows are discarded."""

from dataclasses import replace
from typing import NamedTuple

from ..data.batch import BASELINE, CANDIDATE, ModelKey, PredictionBatch
from ..data.label_encoding import merge_classes, validate_label_types
from ..data.runs import list_models
from ..data.target import INTERNAL_KEYS, ScoreLayout, TargetSpec
from ..exceptions import ModelQualityError
from ..formatting import format_list
from ..metrics.definition import BASELINE_ROLE, BoundMetric, ReductionFormula
lazy from .forecast_errors import build_forecast_input_error


class InputSchema(NamedTuple):
    row_count: int
    roles: frozenset[str]  # Includes predicted labels that were derived from scores.
    features: tuple[str, ...]  # Includes `PredictionBatch.segment_keys`.
    target: TargetSpec
    models: tuple[ModelKey, ...]

    @property
    def cell_count(self) -> int:
        """The number of targets: one per row and output."""
        return self.row_count * max(len(self.target.output_names), 1)

    @property
    def is_weighted(self) -> bool:
        return "sample_weight" in self.roles

    @property
    def has_clusters(self) -> bool:
        return "cluster_id" in self.roles

    @property
    def has_runs(self) -> bool:
        return "run_id" in self.roles

    @property
    def has_naive_dummy(self) -> bool:
        """Whether `dummy` is the naive forecast. One constant would be no standard for series of different sizes."""
        return self.target.is_forecast and not self.roles.isdisjoint({"history", "series_id"})

    @property
    def has_baseline(self) -> bool:
        return BASELINE.pred_role in self.roles or BASELINE.score_role in self.roles

    def has_baseline_for(self, metric: BoundMetric) -> bool:
        """Return whether the rows have the baseline's outputs that `metric` reads."""
        return self.has_baseline and not self.find_missing_roles(metric, BASELINE)

    def find_missing_roles(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> list[str]:
        """Return the roles that `metric` needs for `model` and the input lacks."""
        metric = metric.resolve(self.target)
        if isinstance(formula := metric.definition.formula, ReductionFormula):
            return self.find_missing_roles(formula.metrics[0], model)
        output_roles = {
            CANDIDATE.pred_role: model.pred_role,
            CANDIDATE.score_role: model.score_role,
            CANDIDATE.quantile_role: model.quantile_role,
        }
        required_roles, levels = metric.definition.required_roles, metric.quantile_levels
        has_levels = levels.issubset(self.target.quantile_levels)
        if levels and has_levels:  # Both models are then evaluated on those quantiles.
            required_roles = (CANDIDATE.quantile_role,)
        roles = [
            output_roles.get(role, role) for role in required_roles if not (role == BASELINE_ROLE and self.has_baseline)
        ]
        return [role for role in roles if role not in self.roles or (role == model.quantile_role and not has_levels)]

    def validate_metric(self, metric: BoundMetric, model: ModelKey = CANDIDATE) -> None:
        """Raise an error unless `metric` applies to the task, and the input has the roles that it needs for `model`."""
        metric = metric.resolve(self.target)
        if isinstance(formula := metric.definition.formula, ReductionFormula):
            return self.validate_metric(formula.metrics[0], model)
        name, metric_task, task = metric.definition.name, metric.definition.task_family, self.target.task.family
        if self.target.task not in metric.definition.tasks:
            raise ModelQualityError(
                f"{name} is for {metric_task}, but these predictions were read as {task}. "
                f"If that is wrong, set `task` to {metric_task}.",
                code="task_mismatch",
                metric=name,
                task=task,
            )
        for role in self.find_missing_roles(metric, model):
            if role in ("history", model.quantile_role):
                raise build_forecast_input_error(
                    metric, role, self.target.quantile_levels if role in self.roles else ()
                )
            role_model = BASELINE if role == BASELINE.pred_role else model
            if role == role_model.pred_role and role_model.score_role in self.roles:
                raise ModelQualityError(
                    f"{name} needs predicted classes, but {role_model.score_role} is not from 0 to 1, so it has no "
                    f"default threshold. Set `threshold` (0 for logits), or give {role}.",
                    code="missing_threshold",
                    metric=name,
                    role=role,
                )
            given_roles = format_list(sorted(self.roles - INTERNAL_KEYS))
            raise ModelQualityError(
                f"{name} needs {role}, but the predictions have only {given_roles}.",
                code="missing_role",
                metric=name,
                role=role,
            )


def describe_batch(batch: PredictionBatch) -> InputSchema:
    derived_roles = (model.pred_role for model, output in batch.outputs.items() if output.pred is not None)
    roles = frozenset((*batch.roles, *derived_roles))
    return InputSchema(len(batch), roles, (*batch.features, *batch.segment_keys), batch.target, list_models(batch))


def merge_schemas(first: InputSchema, second: InputSchema) -> InputSchema:
    """Return the schema of two consecutive batches."""
    target = first.target
    if target.is_classification and second.target.is_classification:
        first_labels, second_labels = target.classes.names, second.target.classes.names
        if target.score_layout is ScoreLayout.MATRIX and first_labels != second_labels:
            raise ModelQualityError(
                f"The columns of y_score stand for {format_list(first_labels)} in one batch, but for "
                f"{format_list(second_labels)} in another. Give `classes` in the order of the columns.",
                code="batch_score_classes_mismatch",
                first=first_labels,
                other=second_labels,
            )
        target = replace(target, label_encoding=merge_classes([target.classes, second.target.classes]))
        labels = [label for label in target.classes.names if label is not None]
        validate_label_types("One batch", labels[0], "another", labels[-1])
    return first._replace(row_count=first.row_count + second.row_count, roles=first.roles & second.roles, target=target)
