"""Record the baselines of a run, for --model-quality-update."""

from collections.abc import Collection, Iterator, Sequence

from ..baselines.serialization import Baseline
from ..exceptions import ModelQualityError
from ..model_id import ModelId
from ..reasons import Reason
from .project import ModelRecord, Project, RunFailure, RunMessage


def record_baselines(project: Project, records: Sequence[ModelRecord], accept: bool) -> Iterator[RunMessage]:
    """Write the baselines in `records`, and yield what was and was not recorded. `accept` drops stale baselines."""
    config_display_path, store = project.config.display_path, project.store
    baselines: dict[ModelId, Baseline] = {}
    files: dict[str, bytes] = {}
    notes = []
    for record in records:
        model_id = record.result.model_id
        if rejection := _get_rejection(record):
            yield RunFailure(
                Reason("baseline_rejected", {"model": model_id, "rejection": rejection}), config_display_path
            )
        elif record.baseline is None:
            yield Reason("model_not_run", {"model": model_id})
        else:
            baselines[model_id] = record.baseline
            files.update(record.prediction_files)
            change = {"previous": store.baselines.get(model_id), "current": record.baseline}
            subject = {"model": model_id, "baseline_file": store.name, "metrics": record.result.metrics}
            notes.append(Reason("baseline_recorded", {**subject, **change}))
    if any(store.baselines.get(model_id) != baseline for model_id, baseline in baselines.items()):
        paths = [store.name, f"{store.directory_name}/"] if files else [store.name]
        notes.append(Reason("commit_files", {"paths": paths}))
    stale_ids = _find_stale_ids(project, records, baselines)
    if baselines:
        try:
            store.write(baselines, files, stale_ids if accept else ())
        except ModelQualityError as error:
            yield RunFailure(Reason("error", {"summary": error.summary}), config_display_path)
            return
    yield from notes
    if stale_ids:
        code = "stale_baselines_dropped" if baselines and accept else "stale_baselines_kept"
        yield Reason(code, {"models": stale_ids, "baseline_file": store.name, "config": config_display_path})


def _get_rejection(record: ModelRecord) -> Reason | None:
    has_error = record.result.error_summary or any(check.status == "error" for check in record.result.checks)
    return record.rejection or (Reason("evaluation_failed") if has_error else None)


def _find_stale_ids(
    project: Project, records: Sequence[ModelRecord], recorded_ids: Collection[ModelId]
) -> list[ModelId]:
    """Return the stored models that the config no longer has."""
    current_ids = {record.result.model_id for record in records}
    # A model's parameters are certain only if it was recorded.
    uncertain_names = {model.name for model in project.config.models} - {model_id.name for model_id in recorded_ids}
    return [
        model_id
        for model_id in project.store.baselines
        if model_id not in current_ids and model_id.name not in uncertain_names
    ]
