"""One config with its baseline stores, and the records that running it produces."""

from __future__ import annotations  # Otherwise the fields of a record resolve their lazy imports.

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..model_id import ModelId
from ..reasons import Reason
from ..results import ModelResult
lazy from ..baselines.serialization import Baseline
lazy from ..baselines.store import BaselineStore
lazy from ..config.project_config import MetricDirectoryResolver, ProjectConfig, load_config


class RunFailure(NamedTuple):
    """A reason for the run to fail that belongs to no single check."""

    reason: Reason
    config_display_path: str = ""
    line: int | None = None


type RunMessage = RunFailure | Reason  # A bare `Reason` is a note, which does not fail the run.


class RevisionComparison(NamedTuple):
    """A project's differences from the revision of --model-quality-against."""

    revision_name: str
    store: BaselineStore  # The baselines at that revision.
    messages: tuple[RunMessage, ...] = ()  # Its problems are loosenings, which --model-quality-accept allows.
    # Why a plain update could not have produced the branch's baseline, as far as that shows without running the model.
    baseline_loosenings: Mapping[ModelId, Reason] = frozendict()


class ConfigDraft(NamedTuple):
    """What `init` starts from."""

    settings_text: str = ""  # The lines that precede the proposed checks.
    existing_content: bytes | None = None  # Of the file that they are from.
    columns: Mapping[str, Any] = frozendict()  # Roles that are not in `settings_text`, so that others can join them.


class Project(NamedTuple):
    config: ProjectConfig
    store: BaselineStore  # The baselines in the working tree.
    comparison: RevisionComparison | None = None
    draft: ConfigDraft = ConfigDraft()


class InitialConfig(NamedTuple):
    """A metrics.yml that --model-quality-init proposes."""

    content: str
    check_texts: tuple[str, ...]
    inferred_settings: Mapping[str, Any]


class ModelRecord(NamedTuple):
    """What `finalize_run` needs to know about one model. It references none of the caller's arrays."""

    result: ModelResult
    skip_reason: str = ""  # Set if the fixture was skipped or the model is disabled.
    rejection: Reason | None = None  # Why the model may not become the baseline.
    baseline: Baseline | None = None  # The baseline to record.
    prediction_files: Mapping[str, bytes] = frozendict()  # The files that `baseline` refers to, by name.
    initial_config: InitialConfig | None = None
    baseline_loosening: Reason | None = None  # Why a plain update could not have produced the branch's baseline.
    is_collected: bool = True  # If False, the record stands for all of the fixture's parameters, which are unknown.


def load_project(path: Path, display_path: str, load_metrics: MetricDirectoryResolver | None = None) -> Project:
    """Load the config at `path` and its baselines. `load_metrics` is passed to `load_config`."""
    return Project(load_config(path, display_path, load_metrics), preload_store(BaselineStore(path, display_path)))


def preload_store(store: BaselineStore) -> BaselineStore:
    """Read `store` now, so that a corrupt baseline stops the run before any model is trained."""
    _ = store.baselines
    return store
