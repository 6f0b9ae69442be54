"""The confusion matrix, counted over all rows."""

from collections.abc import Iterator

import numpy as np

from ...config.checks import OVERALL
from ...data.arrays import Array
from ...data.batch import CANDIDATE
from ...results import CauseKind
from ..plot_data import MatrixPlot
from .context import PlotContext

_MAX_CLASSES = 8
_HIGHLIGHTED_CAUSES = (CauseKind.FLIPPED, CauseKind.LABEL_SWAP, CauseKind.CONSTANT)


def iter_confusion_plots(context: PlotContext) -> Iterator[MatrixPlot]:
    """Yield the confusion matrix, if there are predicted labels. Beyond `_MAX_CLASSES`, merge the least confused."""
    if context.batch.candidate.pred is None:
        return
    cells = context.inputs.evaluators[OVERALL].confusion_cells
    true_classes, predicted_classes, weights = cells.true_classes, cells.predicted_classes[CANDIDATE], cells.weights
    class_count = len(cells.classes.names)
    class_indices, merged_labels = np.arange(class_count), []
    caption = "Shading and percentages are fractions of the true class."
    if class_count > _MAX_CLASSES:
        errors = weights * (true_classes != predicted_classes)
        errors_by_class = np.bincount(true_classes, errors, class_count)
        errors_by_class += np.bincount(predicted_classes, errors, class_count)
        class_indices = np.sort(np.argsort(-errors_by_class, kind="stable")[: _MAX_CLASSES - 1])
        merged_labels = ["all others"]
        caption += (
            f" Of {class_count:,} classes, these are confused most. The last cell includes errors among the others."
        )
    labels = [*map(cells.classes.format_label, class_indices.tolist()), *merged_labels]
    matrix_indices = np.full(class_count, len(class_indices))
    matrix_indices[class_indices] = np.arange(len(class_indices))
    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, (matrix_indices[true_classes], matrix_indices[predicted_classes]), weights)
    is_highlighted = context.cause_kind in _HIGHLIGHTED_CAUSES
    highlighted_cells = _find_dominant_errors(counts[: len(class_indices)]) if is_highlighted else []
    yield MatrixPlot(
        kind="matrix",
        title="Confusion matrix",
        caption=caption,
        shows_cause=bool(highlighted_cells),
        is_sampled=False,
        labels=labels,
        counts=np.nan_to_num(counts).tolist(),
        highlighted_cells=highlighted_cells,
    )


def _find_dominant_errors(counts: Array) -> list[list[int]]:
    """Return the off-diagonal cells that are the maximum of their row, or only those of a label swap if any are."""
    columns_by_row = {row: int(values.argmax()) for row, values in enumerate(counts) if values[row] < values.max()}
    cells = [[row, column] for row, column in columns_by_row.items()]
    # A rare class is often predicted as another class. In a swap, that other class is mispredicted too,
    # and some class is predicted as this one.
    return [
        [row, column] for row, column in cells if column in columns_by_row and row in columns_by_row.values()
    ] or cells
