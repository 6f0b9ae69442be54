"""Find the ways in which a config is less strict than an earlier version of it."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..data.predictions import ROLES
from ..reasons import Reason
from .checks import Amount, Check, Limit, RegressionCheck
from .model_config import ModelConfig
from .project_config import ProjectConfig


class Loosening(NamedTuple):
    reason: Reason
    model_name: str
    line: int | None = None  # In the new config.


def compare_configs(old: ProjectConfig, new: ProjectConfig, recorded_models: Collection[str] = ()) -> list[Loosening]:
    """Return the loosenings from `old` to `new`.

    `recorded_models` names the models with a baseline. Their source may change, since their rows are compared.
    """
    new_models = {model.name: model for model in new.models}
    loosenings: list[Loosening] = []
    for old_model in old.models:
        if not old_model.enabled:
            continue
        if (new_model := new_models.get(old_model.name)) is None:
            loosenings.append(Loosening(Reason("model_removed"), old_model.name))
            continue
        has_same_source = (new_model.file, new_model.fixture) == (old_model.file, old_model.fixture)
        if not has_same_source and old_model.name not in recorded_models:
            loosenings.append(Loosening(Reason("source_changed"), old_model.name))
        loosenings += _compare_checks(old_model, new_model)
        for key, old_value, new_value in _iter_loosened_settings(old_model, new_model):
            reason = Reason("setting_changed", {"key": key, "old": old_value, "new": new_value})
            loosenings.append(Loosening(reason, old_model.name))
    return loosenings


def _compare_checks(old: ModelConfig, new: ModelConfig) -> Iterator[Loosening]:
    for old_check in old.checks:
        implying_checks = [
            check
            for check in new.checks
            if _is_at_least_as_strict(check, old_check) and not _is_margin_widened(old, old_check, new, check)
        ]
        if not old_check.is_gating or any(check.is_gating for check in implying_checks):
            continue
        if implying_checks:
            yield Loosening(Reason("check_moved_to_warn", {"old": old_check.text}), old.name, implying_checks[0].line)
        elif new_check := next((check for check in new.checks if check.id == old_check.id), None):
            reason = Reason("check_loosened", {"old": old_check.text, "new": new_check.text})
            yield Loosening(reason, old.name, new_check.line)
        else:
            yield Loosening(Reason("check_removed", {"old": old_check.text}), old.name)


def _iter_loosened_settings(old: ModelConfig, new: ModelConfig) -> Iterator[tuple[str, Any, Any]]:
    """Yield the key, old value and new value of each setting whose change can turn a failure into a pass."""
    for key in ("margin", "min_rows", "optional"):
        if getattr(new, key) > getattr(old, key):
            yield key, getattr(old, key), getattr(new, key)
    # The groups that a lower `min_rows` adds can improve a mean or a quantile.
    if new.min_rows < old.min_rows and any(check.metric.definition.stored_key_suffix for check in old.checks):
        yield "min_rows", old.min_rows, new.min_rows
    if new.min_overlap is not None and (old.min_overlap is None or new.min_overlap < old.min_overlap):
        yield "min_overlap", old.min_overlap, new.min_overlap
    for key in ("baseline_file", "history_file", "history_fixture"):
        is_added_history = key != "baseline_file" and not (old.history_file or old.history_fixture)
        if getattr(new, key) != getattr(old, key) and not is_added_history:
            yield key, getattr(old, key), getattr(new, key)
    if not new.enabled:
        yield "enabled", True, False
    if new.bins != old.bins:
        yield "bins", old.bins, new.bins
    old_options, new_options = old.input_options, new.input_options
    for role in sorted({*old_options.columns, *new_options.columns}):
        default = (role,) if role in ROLES else None
        old_columns, new_columns = (options.columns.get(role, default) for options in (old_options, new_options))
        if old_columns != new_columns:
            yield f"columns.{role}", old_columns, new_columns
    yield from _iter_loosened_references(old, new)
    is_multilabel_changed = (old_options.declared_task == "multilabel") != (new_options.declared_task == "multilabel")
    if is_multilabel_changed and old_options.task == new_options.task:
        yield "task", old_options.declared_task, new_options.declared_task
    for key, old_value in old_options._asdict().items():
        is_exempt = key in ("columns", "declared_task", "references") or (key == "task" and _is_task_implied(old, new))
        if not is_exempt and old_value != getattr(new_options, key):
            yield key, old_value, getattr(new_options, key)


def _iter_loosened_references(old: ModelConfig, new: ModelConfig) -> Iterator[tuple[str, Any, Any]]:
    """Yield the references that a check used and whose columns changed, or that take a feature from `anywhere`."""
    gating_checks = [check for check in old.checks if check.is_gating]
    uses_anywhere = any(check.scope.anywhere for check in gating_checks)
    for name, columns in new.input_options.references.items():
        old_columns = old.input_options.references.get(name)
        if old_columns and old_columns != columns and any(check.reference == name for check in gating_checks):
            yield f"references.{name}", old_columns.names, columns.names
        elif uses_anywhere and not old.input_options.reference_columns.issuperset(columns.names):
            yield f"references.{name}", old_columns and old_columns.names, columns.names


def _is_task_implied(old: ModelConfig, new: ModelConfig) -> bool:
    """Return whether only one side has a task, which follows from a check that was added or removed."""
    is_one_sided = None in (old.input_options.task, new.input_options.task)
    return is_one_sided and any(check.metric.definition.task_family for check in (*old.checks, *new.checks))


def _is_margin_widened(old_model: ModelConfig, old: Check, new_model: ModelConfig, new: Check) -> bool:
    """Return whether a check's own margin may allow more than before. A wider model `margin` is reported by itself."""
    if not (isinstance(old, RegressionCheck) and isinstance(new, RegressionCheck) and (old.margin or new.margin)):
        return False
    old_margin = old.margin or Amount(old_model.margin, is_percent=True)
    new_margin = new.margin or Amount(new_model.margin, is_percent=True)
    if old_margin.is_percent != new_margin.is_percent:  # Which is wider depends on the baseline's value.
        return new_margin.value > 0
    return new_margin.value > old_margin.value


def _convert_factor_to_offset(limit: Limit) -> Limit:
    """Return `baseline + 5%` for `baseline * 1.05`, which is the same limit on a metric that is never negative."""
    return limit if limit.factor == 1 else Limit(limit.reference, round(limit.factor - 1, 14), is_percent=True)


def _is_at_least_as_strict(new: Check, old: Check) -> bool:
    """Return whether every model that passes `new` passes `old`."""
    has_same_rows = set(new.scope.where) == set(old.scope.where)
    has_same_segments = set(new.scope.per) == set(old.scope.per) and new.scope.anywhere >= old.scope.anywhere
    # Where the reduction without `undefined=skip` is defined, both have the same value.
    has_same_metric = new.metric.key in (old.metric.key, old.metric.key.replace(", undefined=skip", ""))
    if not (has_same_rows and has_same_segments and has_same_metric):
        return False
    if isinstance(new, RegressionCheck) or isinstance(old, RegressionCheck):
        return type(new) is type(old)
    if new.is_upper_bound != old.is_upper_bound or new.reference != old.reference:
        return False
    sign, new_limit, old_limit = 1 if old.is_upper_bound else -1, new.limit, old.limit
    if new_limit.factor != old_limit.factor:
        if old.metric.definition.range[0] < 0:  # The sign of the reference's value decides which is stricter.
            return False
        new_limit, old_limit = map(_convert_factor_to_offset, (new_limit, old_limit))
    new_bound, old_bound = sign * new_limit.amount, sign * old_limit.amount
    # An absolute and a relative offset are comparable only if they lie on opposite sides of the reference.
    if old.reference and new_limit.is_percent != old_limit.is_percent and not new_bound <= 0 <= old_bound:
        return False
    return new_bound < old_bound or (new_bound == old_bound and new.is_strict >= old.is_strict)
