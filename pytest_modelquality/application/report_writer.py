"""Write report files, and GitHub's job summary."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ..exceptions import ModelQualityError, require_extra
from ..reasons import Reason
from ..reporting.run_messages import format_run_message, render_unfinished_html
from ..results import RunProblem, RunResult
lazy from ..reporting.github import render_annotations
lazy from ..reporting.html_report import render_html
lazy from ..reporting.json_report import render_json
lazy from ..reporting.markdown import render_markdown
lazy from .provenance import read_provenance


def is_html_report(path: Path) -> bool:
    return path.suffix.lower() == ".html"


def has_provenance(path: Path) -> bool:
    """Return whether the report at `path` records the commit, the version and each model's fingerprint."""
    return path.suffix.lower() in (".json", ".html")


def validate_report_paths(paths: Sequence[Path]) -> None:
    """Raise if a path has no known format, is a baseline's, or needs an extra that is not installed."""
    for path in paths:
        if error := _find_path_error(path):
            raise error
        if is_html_report(path):
            require_extra("html", "An HTML report", "jinja2", "matplotlib")


def _find_path_error(path: Path) -> ModelQualityError | None:
    if path.suffix.lower() not in (".json", ".md", ".html"):
        summary = f"The report path {path} must end in .json, .md or .html."
        return ModelQualityError(summary, code="unknown_report_format", path=path)
    if "\0" in str(path):
        return ModelQualityError("A report path cannot contain a NUL character.", code="invalid_report_path")
    if path.name.endswith(".baseline.json"):
        summary = f"The report {path} would overwrite a baseline. Choose another name."
        return ModelQualityError(summary, code="report_overwrites_baseline", path=path)
    return None


def write_reports(paths: Sequence[Path], run: RunResult, source_directory: Path = Path()) -> None:
    """Write `run` to each path, in the format of its suffix. The commit is that of `source_directory`."""
    if any(map(has_provenance, paths)):
        run = run._replace(provenance=read_provenance(source_directory))
    _write_files(paths, lambda path: _render_report(path, run))


def write_unfinished_reports(paths: Sequence[Path], error: ModelQualityError | None = None) -> None:
    """Write failing reports, so that an earlier run's report is not mistaken for the result of one that crashes."""
    message = error.summary if error else format_run_message(Reason("run_unfinished"))
    run = RunResult(problems=(RunProblem(message),))
    _write_files(
        paths, lambda path: render_unfinished_html(message) if is_html_report(path) else _render_report(path, run)
    )


def _render_report(path: Path, run: RunResult) -> str:
    if is_html_report(path):
        return render_html(run)
    return render_json(run) if path.suffix.lower() == ".json" else render_markdown(run)


def _write_files(paths: Sequence[Path], render: Callable[[Path], str]) -> None:
    """Try every valid path, and then raise one error for those that failed."""
    failures = {}
    for path in paths:
        if _find_path_error(path):
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(path), "utf-8", "backslashreplace")
        except OSError as error:
            failures[path] = f"The report {path} cannot be written: {error.strerror}."
    if failures:
        raise ModelQualityError(" ".join(failures.values()), code="report_not_written", paths=list(failures))


def write_github_summary(run: RunResult, root_directory: Path) -> list[str]:
    """In GitHub Actions, append `run` to the job summary and return the workflow commands to print."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    lines = render_annotations(run, _get_repository_prefix(root_directory))
    try:
        if summary_path := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(summary_path, "a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(f"\n{render_markdown(run)}\n")
    except OSError as error:
        lines.append(format_run_message(Reason("job_summary_not_written", {"os_error": error.strerror})))
    return lines


def _get_repository_prefix(directory: Path) -> str:
    """Return the path of `directory` in its repository with a trailing slash, or "" if it is the top level."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", directory))
    repository = next((path for path in (directory, *directory.parents) if (path / ".git").exists()), workspace)
    return f"{directory.relative_to(repository).as_posix()}/" if repository in directory.parents else ""
