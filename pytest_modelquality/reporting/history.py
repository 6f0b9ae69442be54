"""The history of the committed baselines, and its table for the terminal."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..formatting import format_count, format_list, format_value
from ..model_id import ModelId
from .terminal_lines import StyledLine, align_columns, wrap_text

_SPARK_LEVELS = "▁▂▃▄▅▆▇█"
_MAX_TABLE_ROW_COUNT = 20
_MIN_SUBJECT_LENGTH = 20


class HistoryMetric(NamedTuple):
    name: str
    is_percent: bool


class HistoryEntry(NamedTuple):
    commit: str
    date: str
    subject: str
    row_count: int
    values: tuple[float | None, ...]  # One per metric of the model, over all rows.
    regressed_metrics: frozenset[str]  # Those whose regression this commit accepted.
    has_changed_rows: bool


class ModelHistory(NamedTuple):
    model_id: ModelId
    metrics: tuple[HistoryMetric, ...]
    entries: tuple[HistoryEntry, ...]  # The oldest comes first.


class History(NamedTuple):
    baseline_name: str
    models: tuple[ModelHistory, ...]
    unreadable_commits: tuple[str, ...]
    is_shallow: bool
    is_truncated: bool


def iter_history_notes(history: History) -> Iterator[str]:
    if history.is_shallow:
        yield "This clone is shallow, so older commits are missing: `git fetch --unshallow`."
    if history.is_truncated:
        yield "Only the most recent commits were read."
    if history.unreadable_commits:
        yield f"{history.baseline_name} cannot be read at {format_list(history.unreadable_commits)}."


def render_history(history: History, width: int) -> Iterator[StyledLine]:
    for index, model in enumerate(history.models):
        if index:
            yield StyledLine()
        yield from _render_model(model, width)
    if not history.models:
        text = f"No commit has a baseline in {history.baseline_name}. Record one with pytest --model-quality-update."
        yield from wrap_text(text, width)
    for note in iter_history_notes(history):
        yield from wrap_text(note, width, "yellow")


def format_sparkline(values: Sequence[float | None]) -> str:
    """Return one character per value, scaled from the lowest to the highest. A missing value is a space."""
    defined = [value / 2 for value in values if value is not None]  # Halves, so that the range cannot overflow.
    low, high = min(defined, default=0), max(defined, default=0)
    scale = (len(_SPARK_LEVELS) - 1) / (high - low) if high - low > 1e-300 else 0
    return "".join(" " if value is None else _SPARK_LEVELS[round((value / 2 - low) * scale)] for value in values)


def _render_model(model: ModelHistory, width: int) -> Iterator[StyledLine]:
    entries = model.entries[-_MAX_TABLE_ROW_COUNT:]
    shown_count = f", the last {len(entries)} in the table" if len(entries) < len(model.entries) else ""
    yield from wrap_text(
        f"{model.model_id}: {format_count(len(model.entries), 'baseline')}{shown_count}", width, "bold"
    )
    max_length = max(width - max(len(metric.name) for metric in model.metrics) - 4, _MAX_TABLE_ROW_COUNT)
    sparklines = [
        (metric.name, format_sparkline([entry.values[index] for entry in model.entries[-max_length:]]))
        for index, metric in enumerate(model.metrics)
    ]
    yield from map(StyledLine, [*align_columns(sparklines, "<<", "  "), ""])
    header = ["commit", "date", "rows ", *(f"{metric.name} " for metric in model.metrics)]
    rows = [header, *(_format_entry(entry, model.metrics) for entry in entries)]
    header_line, *lines = align_columns(rows, "<<" + ">" * (len(header) - 2), "  ")
    table_width = max(map(len, [header_line, *lines]))
    subject_length = width - table_width - 2
    yield StyledLine(header_line)
    for line, entry in zip(lines, entries, strict=True):
        subject = entry.subject if len(entry.subject) <= subject_length else f"{entry.subject[: subject_length - 3]}..."
        text = f"{line:{table_width}}  {subject}" if subject_length >= _MIN_SUBJECT_LENGTH else line
        yield StyledLine(text, "yellow" if entry.regressed_metrics else "")
    legend = {
        "! accepted regression": any(entry.regressed_metrics for entry in entries),
        "* the evaluation rows changed": any(entry.has_changed_rows for entry in entries),
    }
    yield from wrap_text("; ".join(text for text, is_used in legend.items() if is_used), width, prefix="  ")


def _format_entry(entry: HistoryEntry, metrics: Sequence[HistoryMetric]) -> list[str]:
    values = (
        ("-" if value is None else format_value(value, metric.is_percent))
        + ("!" if metric.name in entry.regressed_metrics else " ")
        for metric, value in zip(metrics, entry.values, strict=True)
    )
    return [entry.commit, entry.date, f"{entry.row_count:,}{'*' if entry.has_changed_rows else ' '}", *values]
