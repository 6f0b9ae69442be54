"""Compare a project with a git revision, so that a branch cannot weaken its own checks or baselines."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from ..baselines.store import BaselineStore
from ..config.model_config import ModelConfig
from ..exceptions import ModelQualityError
from ..model_id import ModelId
from ..reasons import Reason
from ..reporting.metric_summary import add_change, list_summary_metrics
from ..results import ModelResult
from .model_runner import ModelRun
from .project import ModelRecord, Project, RevisionComparison, RunFailure, RunMessage, preload_store
lazy from ..baselines.git import Revision, is_checked_out
lazy from ..config.loosening import compare_configs
lazy from ..config.project_config import ProjectConfig, is_disabled, is_plugin_config, parse_config
lazy from .baseline_review import review_committed_files, review_committed_predictions


def compare_with_revision(project: Project, revision: Revision) -> Project:
    """Return `project` with the baselines at `revision`, and with the ways in which it was loosened since."""
    config = project.config
    store = preload_store(BaselineStore(config.path, config.display_path, revision))
    messages = tuple(_find_loosenings(config, revision, {model_id.name for model_id in store.baselines}))
    models = {model.name: model for model in config.models}
    baseline_loosenings = {
        model_id: reason
        for model_id, previous in store.baselines.items()
        if model_id.name in models
        and (reason := review_committed_files(models[model_id.name], model_id, previous, project.store))
    }
    return project._replace(comparison=RevisionComparison(revision.name, store, messages, baseline_loosenings))


def _find_loosenings(config: ProjectConfig, revision: Revision, recorded_names: set[str]) -> Iterator[RunMessage]:
    if (content := revision.read_file(config.path)) is None:
        yield Reason("config_added", {"revision": revision.name, "config": config.display_path})
        return
    try:
        old_config = parse_config(content, config.path, config.display_path)
    except ModelQualityError as error:
        reason = Reason("config_not_comparable", {"revision": revision.name, "summary": error.summary})
        yield RunFailure(reason, config.display_path)
        return
    for loosening in compare_configs(old_config, config, recorded_names):
        parameters = {"loosening": loosening, "revision": revision.name, "has_named_models": config.has_named_models}
        yield RunFailure(Reason("config_loosened", parameters), config.display_path, loosening.line)


def add_comparison_messages(project: Project, *messages: RunMessage) -> Project:
    """Return `project` with further loosenings and notes, if it is compared with a revision."""
    if (comparison := project.comparison) is None:
        return project
    return project._replace(comparison=comparison._replace(messages=(*comparison.messages, *messages)))


def list_comparison_messages(
    project: Project, model_ids: Collection[ModelId], records: Iterable[ModelRecord]
) -> list[RunMessage]:
    """Return the comparison's messages, plus a problem for each baseline that was loosened or lost its parameter.

    `model_ids` must hold either all of a model's parameters or none. `records` are those of the models that ran.
    """
    if (comparison := project.comparison) is None:
        return []
    enabled_names = {model.name for model in project.config.models if model.enabled}
    comparable_names = enabled_names & {model_id.name for model_id in model_ids}
    loosenings = {record.result.model_id: record.baseline_loosening for record in records}
    messages = list(comparison.messages)
    for model_id in comparison.store.baselines:
        if model_id.name in comparable_names and model_id not in model_ids:
            reason = Reason("parameter_removed", {"revision": comparison.revision_name, "model": model_id})
            messages.append(RunFailure(reason, project.config.display_path))
        elif change := comparison.baseline_loosenings.get(model_id) or loosenings.get(model_id):
            parameters = {"revision": comparison.revision_name, "model": model_id, "change": change}
            messages.append(RunFailure(Reason("baseline_loosened", parameters), project.config.display_path))
    return messages


def find_baseline_loosening(project: Project, run: ModelRun, accept: bool) -> Reason | None:
    """Return why a plain update could not have produced the branch's baseline, if only the rows of `run` show it."""
    comparison = project.comparison
    if comparison is None or accept or run.model_id in comparison.baseline_loosenings:
        return None
    if run.model_id not in comparison.store.baselines:
        return None
    try:
        return review_committed_predictions(run, project.store)
    except ModelQualityError as error:
        return Reason("baseline_unverifiable", {"summary": error.summary})


def add_revision_values(project: Project, run: ModelRun, result: ModelResult) -> ModelResult:
    """Return `result` with the revision's values as its metrics' baseline. An accepted run's checks do not use them."""
    previous = project.comparison.store.baselines.get(run.model_id) if project.comparison else None
    if previous is None or previous == run.baseline.stored:
        return result
    metrics = {metric.stored_key: metric for metric in list_summary_metrics(run.evaluators.schema, run.config.checks)}
    metric_values = (
        add_change(metrics[value.stored_key], value._replace(baseline=previous.metrics.get(value.stored_key)))
        for value in result.metrics
    )
    return result._replace(metrics=tuple(metric_values))


def select_baseline_store(project: Project, model_id: ModelId, accept: bool) -> tuple[BaselineStore, Reason | None]:
    """Return the store to compare a model with, and a note if that is not the requested revision's."""
    if (comparison := project.comparison) is None:
        return project.store, None
    if accept:
        code = "changes_accepted"
    elif model_id in comparison.store.baselines:
        return comparison.store, None
    else:
        code = "baseline_only_in_working_tree" if model_id in project.store.baselines else "baseline_nowhere"
    return project.store, Reason(code, {"revision": comparison.revision_name})


def requires_same_rows(project: Project, model: ModelConfig, accept: bool) -> bool:
    """Return whether `model` gets a check that its rows are the revision's. Other rows could pass any fixed limit."""
    if project.comparison is None or accept or not model.enabled:
        return False
    return any(model_id.name == model.name for model_id in project.comparison.store.baselines)


def find_omitted_configs(
    revision: Revision,
    config_names: tuple[str, ...],
    checked_paths: Collection[Path],
    is_requested: Callable[[Path], bool],
    format_path: Callable[[Path], str],
) -> Iterator[RunMessage]:
    """Yield messages about the revision's configs that are not among `checked_paths`.

    An omission is a problem if `is_requested` returns True for the config's path, and otherwise a note.
    """
    resolved_paths = {path.parent.resolve() / path.name for path in checked_paths}
    unrequested_names = []
    for path in revision.find_files(config_names):
        if path in resolved_paths:
            continue
        content = revision.read_file(path) or b""
        if not is_plugin_config(content) or is_disabled(content):
            continue
        name = path.relative_to(revision.root_directory).as_posix()
        if is_requested(path):
            code = "config_excluded_by_project" if path.exists() else "config_removed"
            yield RunFailure(Reason(code, {"revision": revision.name, "config": name}), format_path(path))
        else:
            unrequested_names.append(name)
    if unrequested_names:
        yield Reason("configs_not_requested", {"revision": revision.name, "configs": unrequested_names})


def describe_revision(revision: Revision, is_requested: Callable[[Path], bool]) -> Iterator[RunMessage]:
    """Yield messages about the requested submodules that cannot be compared, and name a merge base."""
    for directory in filter(is_requested, revision.find_unavailable_submodules()):
        parameters = {"revision": revision.name, "submodule": directory.relative_to(revision.root_directory).as_posix()}
        if is_checked_out(directory):
            yield RunFailure(Reason("submodule_commit_missing", parameters))
        elif directory.exists():
            yield Reason("submodule_not_checked_out", parameters)
        else:
            yield RunFailure(Reason("submodule_removed", parameters))
    if not revision.is_tip:
        yield Reason("merge_base_used", {"revision": revision.name, "commit": revision.commit[:12]})
