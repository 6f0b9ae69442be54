"""The checks and settings of one model."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..data.options import InputOptions
from ..data.target import TaskFamily
from ..formatting import correct_typo, suggest_names
from ..metrics.reductions import apply_min_rows
from ..metrics.registry import select_ranking_variant
from .checks import Check
from .directions import validate_direction
from .ids import assign_ids
from .nodes import ConfigNodeError, Entry, Node, read_items, reject_adjacent_comment, to_yaml_scalar
from .parser import infer_check, parse_check
from .settings import SETTING_READERS, locate_syntax_errors, read_quantile_levels

MAX_CHECK_COUNT = 1000
CHECK_KEYS = ("checks", "warn")
MODEL_KEYS = (*CHECK_KEYS, *SETTING_READERS)
_CLASSIFICATION_KEYS = ("positive", "threshold", "classes")
_BOUND_OPERATORS = frozendict(min=">= ", max="<= ")


class ModelConfig(NamedTuple):
    name: str = "predictions"
    checks: tuple[Check, ...] = ()
    fixture: str = "predictions"
    file: str | None = None
    input_options: InputOptions = InputOptions()
    margin: float = 0.05
    keep_predictions: bool = False
    optional: bool = False
    enabled: bool = True
    min_rows: int = 1
    bins: Mapping[str, tuple[float | str, ...]] = frozendict()
    min_overlap: float | None = None  # The fraction of the baseline's rows that must remain. None: rows may not change.
    baseline_file: str | None = None
    predict: Callable[[Any], Any] | None = None  # The keyword of `evaluate`. It has no key in metrics.yml.
    history_file: str | None = None
    history_fixture: str | None = None
    history: Any = None  # The history's source, which the caller resolves from those two or is given.


def read_model(
    name: str, entries: Mapping[str, Entry], source_path: Path, inherited: Mapping[str, Any] = frozendict()
) -> ModelConfig:
    """Build a model's config from `entries`, whose keys are all in `MODEL_KEYS`.

    `inherited` holds the values of those entries that were read at the top of the file. Users' metrics are resolved
    from `source_path`.
    """
    settings: dict[str, Any] = {"fixture": name, **inherited}
    for key, entry in entries.items():
        if key in SETTING_READERS and key not in inherited:
            settings[key] = SETTING_READERS[key](entry.value)
    if "file" in entries and "fixture" in entries:
        summary = "Predictions come from `file` or from `fixture`, not from both."
        raise ConfigNodeError(entries["file"].key, summary, "conflicting_sources")
    if "file" in settings and "baseline_file" in settings and Path(settings["file"]) == Path(settings["baseline_file"]):
        summary = "`file` and `baseline_file` are the same, so the model would be its own baseline."
        raise ConfigNodeError(entries["baseline_file"].key, summary, "prediction_is_baseline")
    if "history_file" in entries and "history_fixture" in entries:
        summary = "The history comes from `history_file` or from `history_fixture`, not from both."
        raise ConfigNodeError(entries["history_file"].key, summary, "conflicting_sources")
    if "columns" in entries:
        settings["quantile_levels"] = read_quantile_levels(entries["columns"].value)

    keyed_nodes = [(key, node) for key in CHECK_KEYS if key in entries for node in _list_checks(entries[key].value)]
    nodes = [node for _, node in keyed_nodes]
    if len(nodes) > MAX_CHECK_COUNT:
        summary = f"This is over the limit of {MAX_CHECK_COUNT:,} checks for one model."
        raise ConfigNodeError(nodes[MAX_CHECK_COUNT], summary, "too_many_checks")
    checks = [
        replace(
            _read_check(node, source_path, settings.get("references", ())), is_gating=key == "checks", line=node.line
        )
        for key, node in keyed_nodes
    ]
    checks = [replace(check, metric=apply_min_rows(check.metric, settings.get("min_rows", 1))) for check in checks]
    implied_tasks = {settings.get("task"), *(check.metric.definition.task_family for check in checks)}
    if "ranking" in implied_tasks or "query_id" in settings.get("columns", ()):
        checks = [replace(check, metric=select_ranking_variant(check.metric)) for check in checks]
    for check, node in zip(checks, nodes, strict=True):
        with locate_syntax_errors(node):
            validate_direction(check, checks)

    settings["declared_task"] = task = settings.get("task")
    settings["task"] = _infer_task("classification" if task == "multilabel" else task, entries, checks, nodes)
    input_options = InputOptions(**{key: settings.pop(key) for key in InputOptions._fields if key in settings})
    return ModelConfig(name, assign_ids(checks), input_options=input_options, **settings)


def _infer_task(
    task: TaskFamily | None, entries: Mapping[str, Entry], checks: Sequence[Check], check_nodes: Sequence[Node]
) -> TaskFamily | None:
    """Return the task that `task`, the other settings and the checks' metrics imply. Raise if they conflict."""
    task_source = "`task`"
    if key := next((key for key in _CLASSIFICATION_KEYS if key in entries), None):
        if task in ("regression", "ranking"):
            summary = f"`{key}` is for classification, but `task` is {task}."
            raise ConfigNodeError(entries[key].key, summary, "setting_conflicts_with_task")
        if task is None:
            task, task_source = "classification", f"`{key}`"
    for check, node in zip(checks, check_nodes, strict=True):
        metric = check.metric.definition
        if task is None and metric.task_family:
            task, task_source = metric.task_family, metric.name
        if metric.task_family not in (None, task):
            summary = f"{metric.name} is for {metric.task_family}, but {task_source} makes this {task}."
            raise ConfigNodeError(node, f"{summary} For two models, use `models`.", "metric_conflicts_with_task")
    return task


def validate_keys(entries: Mapping[str, Entry], known_keys: Sequence[str], source_path: Path) -> None:
    for key, entry in entries.items():
        if key in known_keys:
            continue
        if check_text := _convert_entry_to_check(entry, source_path):
            summary, correction = "Checks are lines of text, listed under `checks:`.", f"- {to_yaml_scalar(check_text)}"
            raise ConfigNodeError(entry.key, summary, "check_as_mapping", correction, replaces_line=True)
        summary = f"There is no key {entry.key.value!r}. {suggest_names(key, known_keys, 'keys')}"
        raise ConfigNodeError(entry.key, summary, "unknown_key", correct_typo(key, known_keys))


def _convert_entry_to_check(entry: Entry, source_path: Path) -> str | None:
    """Return the check that an entry such as `r2: {min: 0.7}` stands for, if any."""
    metric_name, limit_text = entry.key.value, entry.value.value
    if entry.value.is_mapping and limit_text:
        bound_name, limit = (node.value for node in entry.value.value[0])
        operator = _BOUND_OPERATORS.get(str(bound_name)[:3].casefold(), "")
        limit_text = operator + limit if isinstance(limit, str) else None
    if isinstance(metric_name, str) and isinstance(limit_text, str):
        return infer_check(metric_name, limit_text, source_path)
    return None


def _list_checks(node: Node) -> list[Node]:
    if node.value is None:
        return []
    return [node] if node.is_mapping else read_items(node)


def _read_check(node: Node, source_path: Path, reference_names: Collection[str]) -> Check:
    if node.is_mapping and node.value:
        raise _build_mapping_error(node.value[0], source_path)
    if not isinstance(node.value, str):
        raise ConfigNodeError(node, "A check is one line of text, such as `mae <= 10000`.", "expected_check")
    if re.search(r"(?i)\b(where|per)\b", node.value):  # Only names and values can contain a #.
        reject_adjacent_comment(node)
    if node.is_in_flow and not re.search(r"(?i)[<>=≤≥]|regress", node.value):
        summary = f"{node.value!r} is not a check. Inside [ ], a comma starts a new check, unless it is quoted."
        raise ConfigNodeError(node, summary, "check_split_by_comma")
    with locate_syntax_errors(node):
        return parse_check(node.value, source_path, reference_names)


def _build_mapping_error(entry: Entry, source_path: Path) -> ConfigNodeError:
    """Explain a mapping that stands in the list of checks."""
    key, value = entry.key.value, entry.value.value
    if isinstance(key, str) and key in MODEL_KEYS:
        summary = f"`{key}` is a key, not a check. Align it with `checks:`, with no dash."
        return ConfigNodeError(entry.key, summary, "setting_among_checks")
    summary, code = "A check is one line of text, not a mapping.", "check_as_mapping"
    check_text = _convert_entry_to_check(entry, source_path)
    if check_text is None and isinstance(value, str) and " where " in str(key):
        summary, code = "YAML reads `: ` as syntax. Put the whole check in quotes.", "unquoted_colon"
        check_text = f"{key}: {value}"
    correction = check_text and f"- {to_yaml_scalar(check_text)}"
    return ConfigNodeError(entry.key, summary, code, correction, replaces_line=True)
