"""Propose and write a first metrics.yml, or complete one that has settings but no checks."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ..baselines.store import BaselineStore, write_atomically
from ..config.checks import quote_literal
from ..config.model_config import ModelConfig
from ..config.nodes import to_yaml_scalar
from ..config.project_config import ProjectConfig, parse_unfinished_config, read_config_file
from ..data.target import HORIZON_KEY
from ..exceptions import ModelQualityError
from ..formatting import format_value
from ..io.role_names import list_id_candidates
from ..metrics.registry import CONFIG_NAMES
from ..reasons import Reason
from ..results import ModelResult
from .initial_limits import propose_checks
from .project import ConfigDraft, InitialConfig, ModelRecord, Project, RunFailure, RunMessage

_SETTING_COMMENTS = frozendict(
    columns="inferred from the column names",
    task="inferred from the values",
    positive="the class to detect; change it if it is the other one",
)


def find_initial_path(directory: Path) -> Path:
    """Return the config in `directory`, or else the path of a new one."""
    paths = [directory / name for name in CONFIG_NAMES]
    return next((path for path in paths if path.exists()), paths[0])


def create_initial_project(path: Path, display_path: str, settings: Mapping[str, Any] = frozendict()) -> Project:
    """Return a project with one model and no checks. Its settings are `settings`, or those in the file at `path`."""
    if not path.parent.is_dir():
        summary = f"{display_path} cannot be written: its directory does not exist."
        raise ModelQualityError(summary, code="directory_not_found", path=display_path)
    if not path.exists():
        config, _ = parse_unfinished_config(
            "".join(map(_format_setting, settings.items())).encode(), path, display_path
        )
        text = "".join(_format_setting(item) for item in settings.items() if item[0] != "columns")
        draft = ConfigDraft(text, columns=settings.get("columns", {}))
    elif settings:
        raise ModelQualityError(f"{display_path} already exists, and is never overwritten.", code="config_exists")
    else:
        config, text = parse_unfinished_config(content := read_config_file(path, display_path), path, display_path)
        draft = ConfigDraft(text, content)
    return Project(config, BaselineStore(path, display_path), draft=draft)


def _format_setting(item: tuple[str, Any]) -> str:
    """Return one line of YAML, with a collection in flow style."""
    key, value = item
    if isinstance(value, str) and value.isprintable():
        return f"{key}: {to_yaml_scalar(value)}\n"
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=2**31, sort_keys=False)
    return f"{key}: {text.strip()[1:-1]}\n"


def propose_initial_config(
    draft: ConfigDraft,
    model: ModelConfig,
    inferred_settings: Mapping[str, Any],
    result: ModelResult,
    feature_names: Sequence[str],
    forecast_roles: Collection[str] = (),
) -> InitialConfig:
    """Return a config that `result` passes, with further examples as comments. `forecast_roles` are a forecast's."""
    checks = list(propose_checks(result))
    width = max((len(check.text) for check in checks), default=0)
    lines = [
        "# Run with: pytest --model-quality",
        f"# The limits are the model's values on {result.row_count:,} rows, plus a margin for sampling noise.",
        "checks:",
        *(f"  - {check.text:{width}}  # was {format_value(check.current_value, check.is_percent)}" for check in checks),
    ]
    if checks:
        id_names = list_id_candidates(feature_names)
        column = next((quote_literal(name) for name in feature_names if name not in id_names), "region")
        column = HORIZON_KEY if HORIZON_KEY in forecast_roles else column
        lines += [
            "  # More to try. For the first, record a baseline with: pytest --model-quality-update",
            f"  # - {checks[0].metric_name} does not regress{' anywhere' if feature_names else ''}",
            f"  # - {to_yaml_scalar(f'{checks[0].text} per {column}')}",
        ]
    if "history" in forecast_roles:
        lines.append("  # - mase(season=7) <= dummy  # beat the seasonal naive forecast; set the season of your series")
    elif "time" in forecast_roles:
        lines.append(
            "# history_file: train.csv  # or history_fixture: the earlier targets, for mase, rmsse and `dummy`"
        )
    if "cutoff" in forecast_roles and model.min_overlap is None:
        lines.append("# min_overlap: 50%  # lets the backtest roll forward; set it before the first baseline")
    columns = {**inferred_settings.get("columns", {}), **draft.columns}
    for key, value in {**inferred_settings, "columns": columns}.items():
        comment = f"  # {_SETTING_COMMENTS[key]}" if inferred_settings.get(key) == value else ""
        lines += [_format_setting((key, value)).strip() + comment] if value else []
    if not model.keep_predictions:
        lines.append(
            "# keep_predictions: true  # `does not regress` needs each row's prediction stored with the baseline"
        )
    return InitialConfig(
        draft.settings_text + "\n".join(lines) + "\n", tuple(check.text for check in checks), inferred_settings
    )


def write_initial_config(config: ProjectConfig, draft: ConfigDraft, records: Sequence[ModelRecord]) -> RunMessage:
    """Write the config that the only model that ran proposes, and return a note or the problem."""
    parameters = {"config": config.display_path}
    proposals = [
        record.initial_config
        for record in records
        if record.initial_config or record.result.error_summary or record.skip_reason
    ]
    if len(proposals) > 1:
        return RunFailure(Reason("initial_config_ambiguous", parameters))
    if (proposal := next(iter(proposals), None)) is None:
        return RunFailure(Reason("initial_config_unavailable", parameters))
    try:
        if (config.path.read_bytes() if config.path.exists() else None) != draft.existing_content:
            return RunFailure(Reason("initial_config_changed", parameters))
        write_atomically(config.path, proposal.content.encode())
    except OSError as error:
        return RunFailure(Reason("initial_config_not_written", {**parameters, "os_error": error.strerror}))
    return Reason("initial_config_written", {**parameters, "checks": [f"`{check}`" for check in proposal.check_texts]})
