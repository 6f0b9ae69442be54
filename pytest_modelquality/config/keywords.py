"""Build a model's config from the arguments of `evaluate`, with the same readers as metrics.yml."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.predictions import ALL_ROLES
from ..exceptions import ModelQualityError
from ..formatting import suggest_names
from .model_config import MODEL_KEYS, ModelConfig, read_model
from .nodes import ConfigNodeError, Entry, Node, convert_to_node

_FILE_ONLY_KEYS = ("fixture", "file", "baseline_file", "history_file", "history_fixture", "enabled")
_KEYWORDS = (*(key for key in MODEL_KEYS if key not in _FILE_ONLY_KEYS), "history")


def read_keywords(checks: Sequence[Any], settings: Mapping[str, Any], source_path: Path) -> ModelConfig:
    """Read positional `checks` and keyword `settings`. Users' metrics are resolved from `source_path`."""
    for key in settings:
        if key in (*ALL_ROLES, "features"):
            summary = f"{key} is part of the data: evaluate(Predictions(y_true, y_pred, {key}=...), ...)."
            raise ModelQualityError(summary, code="role_as_setting", key=key)
        if key == "baseline_file":
            summary = "`evaluate` takes the baseline's file, or its predictions, as baseline=..."
            raise ModelQualityError(summary, code="unknown_key", key=key)
        if key not in _KEYWORDS:
            summary = f"There is no setting {key!r}. {suggest_names(key, _KEYWORDS, 'settings')}"
            raise ModelQualityError(summary, code="unknown_key", key=key)
    if isinstance(references := settings.get("references"), Mapping) and not _has_only_names(references):
        raise ModelQualityError(
            "`references` takes column names, not predictions. Supply each model's as a column, as in "
            'evaluate(Predictions(y_true, y_pred, features={"old": values}), ..., references={"old": "old"}).',
            code="reference_is_not_a_column",
        )
    check_texts = [text for argument in (*checks, settings.get("checks")) for text in _list_check_texts(argument)]
    values = {**settings, "checks": check_texts, "warn": _list_check_texts(settings.get("warn"))}
    history = values.pop("history", None)
    entries = {key: Entry(Node(key), convert_to_node(value)) for key, value in values.items() if value is not None}
    try:
        return read_model("predictions", entries, source_path)._replace(history=history)
    except ConfigNodeError as error:
        text = error.node.value if isinstance(error.node.value, str) else None
        summary = error.summary if text is None else f"`{text}`: {error.summary}"
        if error.correction:
            summary += f" Write: {error.correction}"
        raise ModelQualityError(summary, code=error.code, text=text, correction=error.correction) from None


def _has_only_names(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_has_only_names, value.values()))
    return all(map(_has_only_names, value)) if isinstance(value, (list, tuple)) else isinstance(value, str)


def _list_check_texts(argument: Any) -> list[str]:
    if argument is None:
        return []
    texts = list(argument) if isinstance(argument, (list, tuple)) else [argument]
    for text in texts:
        if not isinstance(text, str):
            raise ModelQualityError(
                f"A check must be a string such as 'mae <= 10000', got {type(text).__name__}. "
                "Targets and predictions go in one pair: evaluate((y_true, y_pred), ...).",
                code="expected_check",
            )
    return texts
