"""The mean prediction against the feature that the cause names, for the model and the baseline."""

from collections.abc import Iterator

import numpy as np

from ...aggregation.segments import format_where_value
from ...data.arrays import Array
from ...data.batch import ModelOutput
from ...data.columns import Column
from ...data.scores import are_probabilities, get_class_score
from ...data.target import Task
from ...formatting import format_value
from ...results import CauseKind
from ..plot_data import BarMarker, BarPlot, Plot, PlotRole, SegmentBar, XYPlot
from .context import PlotContext
from .series import assign_quantile_bins, build_axis, build_series, build_xy_plot, clip_magnitude, compute_bin_means

_MAX_BIN_COUNT = 12
_MIN_ROWS_PER_BIN = 15
_MAX_BAR_COUNT = 8
_CAPTION = "Compare the model with the baseline: correlated features contribute to both."


def iter_feature_plots(context: PlotContext) -> Iterator[Plot]:
    name, features = context.cause_feature, context.batch.features
    if name is None or name not in features:
        return
    label, responses = _compute_responses(context)
    if features[name].levels is None:
        yield _build_line_plot(context, name, label, responses)
    else:
        yield _build_bar_plot(context, name, features[name], label, responses)


def _compute_responses(context: PlotContext) -> tuple[str, dict[PlotRole, Array]]:
    """Return the name of the plotted value, and its rows for the targets, any baseline and the model."""
    batch, target = context.batch, context.batch.target
    outputs: dict[PlotRole, ModelOutput] = {"reference": ModelOutput(batch.y)}
    if batch.baseline:
        outputs["baseline"] = batch.baseline
    outputs["cause"] = batch.candidate
    if not target.is_classification:
        return "prediction", {role: clip_magnitude(output.require_pred()) for role, output in outputs.items()}
    has_scores = all(output.score is not None for role, output in outputs.items() if role != "reference")
    if has_scores and not all(
        are_probabilities(output.score) for output in outputs.values() if output.score is not None
    ):
        del outputs["reference"]  # Raw scores are on another scale.

    def get_responses(index: int) -> dict[PlotRole, Array]:
        return {
            role: np.equal(output.require_pred(), index).astype(float)
            if output.score is None or not has_scores
            else get_class_score(output.score, index, target.positive_index)
            for role, output in outputs.items()
        }

    def measure_change(index: int) -> float:
        *_, other, model = get_responses(index).values()
        return float(context.weights @ np.abs(model - other))

    index = target.positive_index
    if target.task is Task.MULTICLASS and len(outputs) > 1:
        index = max(np.argsort(-np.bincount(batch.y), kind="stable")[:_MAX_BAR_COUNT].tolist(), key=measure_change)
    return f"{'score' if has_scores else 'rate'} of {target.classes.format_label(index)}", get_responses(index)


def _build_line_plot(context: PlotContext, name: str, label: str, responses: dict[PlotRole, Array]) -> XYPlot:
    values = context.batch.features[name].values.astype(float)
    row_mask = np.isfinite(values) | ~np.isfinite(values).any()
    x, weights = clip_magnitude(np.nan_to_num(values[row_mask])), context.weights[row_mask]
    bin_indices = assign_quantile_bins(x, weights, int(np.clip(len(x) // _MIN_ROWS_PER_BIN, 2, _MAX_BIN_COUNT)))
    labels: dict[PlotRole, str] = {"reference": "true", "baseline": "baseline", "cause": "model"}
    all_series = [
        build_series("line_with_points", role, labels[role], *compute_bin_means(bin_indices, x, y[row_mask], weights))
        for role, y in responses.items()
    ]
    x_axis = build_axis(name, all_series[0]["x"])
    y_axis = build_axis(f"mean {label}", *(series["y"] for series in all_series))
    caption = f"Each point is the mean in one bin of {name}. {_CAPTION if 'baseline' in responses else ''}".strip()
    return build_xy_plot(context, f"Mean {label} by {name}", caption, x_axis, y_axis, all_series, [CauseKind.FEATURE])


def _build_bar_plot(
    context: PlotContext, name: str, column: Column, label: str, responses: dict[PlotRole, Array]
) -> BarPlot:
    _, row_indices, codes, counts = np.unique(column.values, return_index=True, return_inverse=True, return_counts=True)
    means = {role: compute_bin_means(codes, y, y, context.weights)[0] for role, y in responses.items()}
    markers: dict[BarMarker, Array] = {"baseline": means["baseline"]} if "baseline" in means else {}
    bars = [
        SegmentBar(
            label=format_where_value(column, int(row_indices[code])) or "is missing",
            row_count=None if context.is_sampled else int(counts[code]),
            value=float(means["cause"][code]),
            formatted_value=format_value(means["cause"][code], False, 3),
            status=None,
            is_cause=False,
            markers={marker: float(values[code]) for marker, values in markers.items()},
        )
        for code in np.argsort(-counts, kind="stable")[:_MAX_BAR_COUNT].tolist()
    ]
    caption = "Bars show the model." + (f" {_CAPTION}" if "baseline" in means else "")
    if len(counts) > _MAX_BAR_COUNT:
        caption += f" The {_MAX_BAR_COUNT} most frequent of {len(counts):,} categories."
    title = f"Mean {label} by {name}"
    return BarPlot(
        kind="bars", title=title, caption=caption, shows_cause=True, is_sampled=context.is_sampled, bars=bars
    )
