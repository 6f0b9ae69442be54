"""Load a metrics.yml."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..exceptions import ModelQualityError
from .model_config import CHECK_KEYS, MODEL_KEYS, ModelConfig, read_model, validate_keys
from .nodes import ConfigNodeError, Entry, Node, read_mapping
from .settings import SETTING_READERS
from .yaml_loader import MAX_BYTES, decode_yaml, parse_yaml

MAX_MODEL_COUNT = 1000
MAX_MODEL_NAME_LENGTH = 100
_MODEL_NAME = re.compile(r"\w[\w. -]*")
_SOURCE_KEYS = ("file", "fixture")
_MINIMAL_CONFIG = "`checks: [mae <= 10000]`"

# Takes a model's fixture name, or None if it reads a file. Imports the users' metrics that the model may name, and
# returns the directory to resolve them from.
type MetricDirectoryResolver = Callable[[str | None], Path]


class ProjectConfig(NamedTuple):
    path: Path
    display_path: str  # The path as reports show it.
    models: tuple[ModelConfig, ...]
    has_named_models: bool  # Whether the file has the key `models`.


def is_plugin_config(data: bytes) -> bool:
    """Return whether a file appears to be for this plugin. Other tools use the name metrics.yml too."""
    return bool(re.search(rb"""(?i)\b(checks|warn)["']?\s*:""", data.replace(b"\0", b"")))


def is_disabled(data: bytes) -> bool:
    """Return whether every model has `enabled: false`. Checks are not parsed, so users' metrics need no import."""

    def is_enabled(entries: Mapping[str, Entry]) -> bool:
        return "enabled" not in entries or bool(SETTING_READERS["enabled"](entries["enabled"].value))

    try:
        top_entries = _read_entries(parse_yaml(decode_yaml(data)))
        if "models" not in top_entries:
            return not is_enabled(top_entries)
        models = read_mapping(top_entries["models"].value, _MINIMAL_CONFIG).values()
        return not any(is_enabled(top_entries | _read_entries(model.value)) for model in models)
    except ConfigNodeError:
        return False


def load_config(path: Path, display_path: str, load_metrics: MetricDirectoryResolver | None = None) -> ProjectConfig:
    """Read and parse the file at `path`, which messages call `display_path`."""
    return parse_config(read_config_file(path, display_path), path, display_path, load_metrics)


def read_config_file(path: Path, display_path: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelQualityError(f"{display_path} cannot be read: {error.strerror}.", code="unreadable_config") from None


def parse_config(
    data: bytes, path: Path, display_path: str, load_metrics: MetricDirectoryResolver | None = None
) -> ProjectConfig:
    text = ""
    try:
        text = decode_yaml(data)
        return _read_project(parse_yaml(text), path, display_path, load_metrics or (lambda _: path.parent))
    except ConfigNodeError as error:
        may_belong_to_other_tool = (error.code == "unknown_key" and error.correction is None) or not is_plugin_config(
            data
        )
        hint = (
            f"If this file belongs to another tool, exclude it with --ignore={display_path}"
            if may_belong_to_other_tool
            else ""
        )
        raise error.locate_in_file(display_path, text.splitlines(), hint) from None


def parse_unfinished_config(data: bytes, path: Path, display_path: str) -> tuple[ProjectConfig, str]:
    """Parse the settings of one model without checks. Also return their text, to which further keys can be appended."""
    lines: list[str] = []
    try:
        lines = (text := decode_yaml(data)).splitlines()
        entries = {} if (root := parse_yaml(text)).value is None else _read_entries(root)
        check_entries = [entries.pop(key) for key in CHECK_KEYS if key in entries]
        if "models" in entries or any(entry.value.value for entry in check_entries):
            content = "`models`" if "models" in entries else "checks"
            summary = f"{display_path} already has {content}, and is never overwritten."
            raise ModelQualityError(summary, code="config_exists", path=path)
        validate_keys(entries, MODEL_KEYS, path)
        model = read_model("predictions", entries, path.parent)
        empty_lines = {entry.key.line for entry in check_entries}
        settings_text = "".join(f"{line}\n" for number, line in enumerate(lines, 1) if number not in empty_lines)
        try:
            _read_entries(parse_yaml(f"{settings_text}checks:"))
        except ConfigNodeError:
            summary = "Checks cannot be appended to this file. Start each key at the beginning of a line."
            raise ConfigNodeError(root, summary, "config_not_extensible") from None
    except ConfigNodeError as error:
        raise error.locate_in_file(display_path, lines, "") from None
    return ProjectConfig(path, display_path, (model,), has_named_models=False), settings_text


def _read_entries(node: Node) -> dict[str, Entry]:
    return read_mapping(node, _MINIMAL_CONFIG, normalize_keys=True)


def _read_project(root: Node, path: Path, display_path: str, load_metrics: MetricDirectoryResolver) -> ProjectConfig:
    if root.value is None:
        raise ConfigNodeError(root, f"There are no checks. The shortest file is {_MINIMAL_CONFIG}.", "no_checks")
    if not root.is_mapping:
        summary = f"Checks are listed under the key `checks:`. The shortest file is {_MINIMAL_CONFIG}."
        raise ConfigNodeError(root, summary, "expected_mapping")
    top_entries = _read_entries(root)
    validate_keys(top_entries, (*MODEL_KEYS, "models"), path)
    if "models" not in top_entries:
        model = _read_model_with_checks("predictions", root, top_entries, {}, load_metrics)
        return ProjectConfig(path, display_path, (model,), has_named_models=False)
    return ProjectConfig(path, display_path, _read_named_models(top_entries, path, load_metrics), has_named_models=True)


def _read_named_models(
    top_entries: dict[str, Entry], path: Path, load_metrics: MetricDirectoryResolver
) -> tuple[ModelConfig, ...]:
    for key in CHECK_KEYS:
        if key in top_entries:
            summary = f"With `models`, `{key}` belongs under each model's name."
            raise ConfigNodeError(top_entries[key].key, summary, "checks_outside_model")
    models_entry = top_entries.pop("models")
    top_settings = {key: SETTING_READERS[key](entry.value) for key, entry in top_entries.items()}
    models: list[ModelConfig] = []
    for name, entry in read_mapping(models_entry.value, "`price: {checks: [mae <= 10000]}`").items():
        if len(models) == MAX_MODEL_COUNT:
            summary = f"This is over the limit of {MAX_MODEL_COUNT:,} models in one file."
            raise ConfigNodeError(entry.key, summary, "too_many_models")
        if len(name) > MAX_MODEL_NAME_LENGTH or not _MODEL_NAME.fullmatch(name):
            summary = (
                "A model's name is part of test ids and file names: "
                f"use up to {MAX_MODEL_NAME_LENGTH} letters, digits, spaces, _, - and dots."
            )
            correction = re.sub(r"[^\w.-]+", "_", name).strip("_.-")[:MAX_MODEL_NAME_LENGTH] or None
            raise ConfigNodeError(entry.key, summary, "invalid_model_name", correction)
        own_entries = {} if entry.value.value is None else _read_entries(entry.value)
        validate_keys(own_entries, MODEL_KEYS, path)
        overridden_keys = set(own_entries)
        if not overridden_keys.isdisjoint(_SOURCE_KEYS):  # A model's `file` also overrides an inherited `fixture`.
            overridden_keys.update(_SOURCE_KEYS)
        inherited = {key: value for key, value in top_settings.items() if key not in overridden_keys}
        entries = {key: top_entries[key] for key in inherited} | own_entries
        models.append(_read_model_with_checks(name, entry.key, entries, inherited, load_metrics))
    if not models:
        raise ConfigNodeError(models_entry.key, "There are no models, and so no checks.", "no_models")
    return tuple(models)


def _read_model_with_checks(
    name: str,
    location: Node,
    entries: dict[str, Entry],
    inherited: Mapping[str, Any],
    load_metrics: MetricDirectoryResolver,
) -> ModelConfig:
    fixture = SETTING_READERS["fixture"](entries["fixture"].value) if "fixture" in entries else name
    model = read_model(name, entries, load_metrics(None if "file" in entries else fixture), inherited)
    if not model.checks:
        location = next((entries[key].key for key in CHECK_KEYS if key in entries), location)
        summary = "There are no checks. List them under `checks:`, one per line, as in `- mae <= 10000`."
        raise ConfigNodeError(location, summary, "no_checks")
    return model
