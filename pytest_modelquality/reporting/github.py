"""Workflow commands that make GitHub Actions annotate each failure on its line of metrics.yml."""

import posixpath
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..formatting import escape_unprintable
from ..results import CheckResult, ModelResult, RunResult
from . import summaries, tables
from .redaction import redact_run
from .text_width import truncate_end

type _Level = Literal["error", "warning"]

_MAX_ANNOTATIONS_PER_LEVEL = 10  # GitHub silently drops any further errors or warnings of a step.
_MAX_MESSAGE_LENGTH = 4000  # The runner truncates a message at 4,096 characters.
_MAX_LINE_LENGTH = 1000
_MAX_TITLE_LENGTH = 200
_MAX_PROBLEM_TITLE_LENGTH = 100
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


class _Annotation(NamedTuple):
    level: _Level
    title: str
    message_lines: list[str]
    config_display_path: str = ""
    line_number: int | None = None


def render_annotations(run: RunResult, path_prefix: str) -> list[str]:
    """Return one workflow command per annotation of the redacted `run`.

    `path_prefix` is the path from the repository root to the directory that config paths are relative to.
    """
    annotations = list(_iter_annotations(redact_run(run)))
    return [
        _format_command(annotation, path_prefix)
        for level in ("error", "warning")
        for annotation in _limit_annotations(annotations, level)
    ]


def _limit_annotations(annotations: list[_Annotation], level: _Level) -> list[_Annotation]:
    """Return the annotations of `level`. If GitHub would drop some, replace the excess with a list of titles."""
    annotations = [annotation for annotation in annotations if annotation.level == level]
    if len(annotations) <= _MAX_ANNOTATIONS_PER_LEVEL:
        return annotations
    included_count = _MAX_ANNOTATIONS_PER_LEVEL - 1
    omitted_titles = [annotation.title for annotation in annotations[included_count:]]
    title = f"Model quality: {len(omitted_titles):,} more {level}s"
    lines = ["GitHub shows no more than ten. The log has these too:", *omitted_titles]
    return [*annotations[:included_count], _Annotation(level, title, lines)]


def _iter_annotations(run: RunResult) -> Iterator[_Annotation]:
    for model in summaries.sort_models_by_severity(run.models):
        if model.error:
            yield _Annotation(
                "error", f"{model.name} could not be evaluated", [model.error_summary], model.config_display_path
            )
            continue
        for index, check in enumerate(summaries.list_violated_checks(model)):
            title = check.text if len(run.models) == 1 else f"{model.name}: {check.text}"
            lines = (_format_cause_lines(model) if index == 0 else []) + _format_check_lines(check)
            yield _Annotation(
                "warning" if check.status == "warned" else "error", title, lines, model.config_display_path, check.line
            )
    for problem in run.problems:
        title = truncate_end(problem.summary, _MAX_PROBLEM_TITLE_LENGTH)
        yield _Annotation("error", title, [problem.summary], problem.config_display_path, problem.line)
    if run.passed is None:
        yield _Annotation("warning", "Model quality", ["No check ran, so nothing was evaluated."])


def _format_check_lines(check: CheckResult) -> list[str]:
    lines = [f"Required: {check.text}", check.message, check.interpretation]
    return [*lines, *map(tables.format_segment_labels, tables.build_segment_tables(check, max_row_count=5))]


def _format_cause_lines(model: ModelResult) -> list[str]:
    if not model.diagnosis.causes:
        return []
    cause = model.diagnosis.causes[0]
    return [f"{summaries.get_cause_heading(0)}: {cause.text}", cause.evidence, cause.hint]


def _format_command(annotation: _Annotation, path_prefix: str) -> str:
    path = posixpath.normpath(path_prefix + annotation.config_display_path)
    is_in_repository = annotation.config_display_path and not path.startswith(("../", "/"))
    properties = {"file": path, "line": str(annotation.line_number or 1)} if is_in_repository else {}
    properties["title"] = truncate_end(escape_unprintable(annotation.title), _MAX_TITLE_LENGTH)
    escaped_properties = ",".join(
        f"{name}={escape_unprintable(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items()
    )
    lines = [truncate_end(escape_unprintable(line), _MAX_LINE_LENGTH) for line in annotation.message_lines if line]
    escaped_message = truncate_end("\n".join(lines), _MAX_MESSAGE_LENGTH).translate(_MESSAGE_ESCAPES)
    return f"::{annotation.level} {escaped_properties}::{escaped_message}"
