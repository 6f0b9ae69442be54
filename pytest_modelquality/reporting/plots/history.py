"""A chart of each checked metric over the commits that changed the baseline."""

from collections.abc import Iterator

from ...results import ModelResult
from ..history import History, iter_history_notes
from ..plot_data import XYPlot
from .series import build_axis, build_series

_MAX_CHART_COUNT = 12


def iter_history_plots(history: History, result: ModelResult) -> Iterator[XYPlot]:
    """Yield a chart per metric that has two committed values or more. The last point is that of `result`."""
    current_values = {metric.name: metric.value for metric in result.metrics}
    for model in (model for model in history.models if model.model_id == result.model_id):
        first, last, run_number = model.entries[0], model.entries[-1], len(model.entries) + 1
        caption = (
            f"Over all rows, in the committed baselines from {first.commit} ({first.date}) to {last.commit} "
            f"({last.date}). {' '.join(iter_history_notes(history))}"
        )
        for index, metric in enumerate(model.metrics[:_MAX_CHART_COUNT]):
            entries = dict(enumerate(model.entries, 1))
            points = {number: value for number, entry in entries.items() if (value := entry.values[index]) is not None}
            if len(points) < (1 if history.is_shallow else 2):
                continue
            changed = {number: points[number] for number in points if entries[number].has_changed_rows}
            accepted = {number: points[number] for number in points if metric.name in entries[number].regressed_metrics}
            current = {} if (value := current_values.get(metric.name)) is None else {run_number: value}
            all_series = [
                build_series("line_with_points", "baseline", "baseline", list(points), list(points.values())),
                build_series("diamond", "cause", "accepted regression", list(accepted), list(accepted.values())),
                build_series("rings", "trend", "rows changed", list(changed), list(changed.values())),
                build_series("diamond", "model", "this run", list(current), list(current.values())),
            ]
            yield XYPlot(
                kind="xy",
                title=f"History of {metric.name}",
                caption=caption.strip(),
                shows_cause=False,
                is_sampled=False,
                x_axis=build_axis("baseline number", 1, max(run_number, 5)),
                y_axis=build_axis(metric.name, [*points.values(), *current.values()], is_percent=metric.is_percent),
                series=[series for series in all_series if series["x"]],
            )
