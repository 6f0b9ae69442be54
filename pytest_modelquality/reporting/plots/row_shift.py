"""The similarity of predictions and targets at each row offset, which shows that the rows are misaligned."""

from collections.abc import Iterator

import numpy as np

from ...data.arrays import Array
from ...data.target import ScoreLayout
from ...results import CauseKind
from ..plot_data import XYPlot
from .context import PlotContext
from .series import build_axis, build_series, build_xy_plot

_MAX_OFFSET = 32
_MIN_DRAWN_OFFSET = 5


def iter_row_shift_plots(context: PlotContext) -> Iterator[XYPlot]:
    if context.cause_kind is not CauseKind.ROW_SHIFT:
        return
    batch, output = context.batch, context.batch.candidate
    if output.score_layout is ScoreLayout.VECTOR:
        true = batch.y if batch.target.is_ranking else batch.y == batch.target.classes.positive
        predicted, compares_labels = output.require_score(), False
    else:
        predicted = output.require_score().argmax(axis=1) if output.pred is None else output.pred
        true, compares_labels = batch.y, batch.target.is_classification
    offsets, source_indices = np.arange(-_MAX_OFFSET, _MAX_OFFSET + 1), batch.get_source_indices()
    similarities = np.nan_to_num(
        [_compute_similarity(predicted, true, source_indices, offset, compares_labels) for offset in offsets.tolist()]
    )
    best_offset = int(offsets[similarities.argmax()])
    max_drawn_offset = max(_MIN_DRAWN_OFFSET, abs(best_offset) + 1)
    is_drawn, is_best = np.abs(offsets) <= max_drawn_offset, offsets == best_offset
    all_series = [
        build_series("bars", "model", "", offsets[is_drawn & ~is_best], similarities[is_drawn & ~is_best]),
        build_series("bars", "cause", "best fit", offsets[is_best], similarities[is_best]),
    ]
    x_axis = build_axis("row offset from prediction to target", -max_drawn_offset - 0.5, max_drawn_offset + 0.5)
    y_axis = build_axis("accuracy" if compares_labels else "correlation", similarities[is_drawn], 0, 1)
    caption = "Each prediction is compared with nearby rows' targets. If the rows are aligned, the tallest bar is at 0."
    yield build_xy_plot(context, "Fit by row offset", caption, x_axis, y_axis, all_series)


def _compute_similarity(
    predicted: Array, true: Array, source_indices: Array, offset: int, compares_labels: bool
) -> float:
    """Return the accuracy or correlation against the targets `offset` rows later, or 0 if too few rows pair up."""
    _, predicted_indices, true_indices = np.intersect1d(
        source_indices + offset, source_indices, assume_unique=True, return_indices=True
    )
    if len(predicted_indices) < max(3, len(predicted) // 4):
        return 0
    predicted, true = predicted[predicted_indices], true[true_indices]
    return float(np.mean(predicted == true) if compares_labels else np.corrcoef(predicted, true)[0, 1])
