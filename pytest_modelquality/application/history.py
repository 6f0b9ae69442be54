"""The checked metrics of each model over the commits that changed its baseline."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..baselines.history import BaselineVersion, read_baseline_log
from ..baselines.store import BaselineStore
from ..checks.updates import is_accepted_regression
from ..config.model_config import ModelConfig
from ..config.project_config import ProjectConfig
from ..exceptions import ModelQualityError
from ..formatting import suggest_names
from ..model_id import ModelId
from ..reporting.history import History, HistoryEntry, HistoryMetric, ModelHistory
from ..results import ModelResult
lazy from ..reporting.plots.history import iter_history_plots


def load_history(config: ProjectConfig, model_name: str | None = None) -> History:
    """Return the history of the model `model_name`, or of all. A fixture's parameters are separate models."""
    names = [model.name for model in config.models]
    if model_name is not None and model_name not in names:
        summary = f"{config.display_path} has no model {model_name!r}. {suggest_names(model_name, names, 'models')}"
        raise ModelQualityError(summary, code="unknown_model")
    store = BaselineStore(config.path, config.display_path)
    log = read_baseline_log(store.path.resolve())
    model_ids = dict.fromkeys(model_id for version in log.versions for model_id in version.baselines or ())
    models = [
        _build_model_history(model, model_id, log.versions)
        for model in config.models
        for model_id in model_ids
        if model_id.name == model.name and model_name in (None, model.name)
    ]
    unreadable_commits = tuple(version.commit for version in log.versions if version.baselines is None)
    return History(store.name, tuple(models), unreadable_commits, log.is_shallow, log.is_truncated)


def _build_model_history(model: ModelConfig, model_id: ModelId, versions: Sequence[BaselineVersion]) -> ModelHistory:
    metrics = list(dict.fromkeys(check.metric for check in model.checks))
    entries, previous = [], None
    for version in versions:
        baseline = (version.baselines or {}).get(model_id)
        if baseline is None or baseline == previous:
            continue
        regressed_keys = {
            check.metric.key
            for check in model.checks
            if previous and is_accepted_regression(model, check, previous, baseline)
        }
        entries.append(
            HistoryEntry(
                version.commit,
                version.date,
                version.subject,
                baseline.row_count,
                tuple(baseline.metrics.get(metric.stored_key) for metric in metrics),
                frozenset(regressed_keys),
                has_changed_rows=previous is not None and not baseline.has_same_rows(previous),
            )
        )
        previous = baseline
    columns = tuple(HistoryMetric(metric.key, metric.definition.is_percent) for metric in metrics)
    return ModelHistory(model_id, columns, tuple(entries))


def add_history_plots(results: Sequence[ModelResult], configs: Sequence[ProjectConfig]) -> Iterator[ModelResult]:
    """Yield `results` with a chart per checked metric. Outside a git repository, they are unchanged."""
    histories: dict[str, History] = {}
    for config in configs:
        with suppress(ModelQualityError):
            histories[config.display_path] = load_history(config)
    for result in results:
        if result.plots and (history := histories.get(result.config_display_path)):
            plots = [*result.plots["plots"], *iter_history_plots(history, result)]
            result = result._replace(plots={**result.plots, "plots": plots})
        yield result
