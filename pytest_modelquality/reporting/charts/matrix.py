"""The confusion matrix as a heat map."""

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from ...formatting import escape_unprintable, format_number, format_percent
from ..plot_data import MatrixPlot
from ..text_width import compute_display_width, split_lines
from .canvas import CHARACTER_PIXELS, COLORS, WIDTH_PIXELS, ArtistStyle, Canvas, truncate_label

_GRID_HEIGHT_PIXELS = 245
_MAX_LABEL_WIDTH = 14  # With a longer label, the rows are numbered and wrapped, and the columns show the numbers.
_WRAPPED_LINE_WIDTH = 20
_LINE_PIXELS = 14
_MAX_CLASSES_WITH_LARGE_CELLS = 3  # Large cells use a larger font, and show a count of zero too.
_MAX_CLASSES_WITH_PERCENTAGES = 5
_ROTATED_LABEL_STYLE: ArtistStyle = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


def draw_matrix_plot(plot: MatrixPlot) -> Canvas:
    row_labels = labels = [escape_unprintable(label) for label in plot["labels"]]
    class_count = len(labels)
    if max(map(compute_display_width, labels)) > _MAX_LABEL_WIDTH:
        labels = [f"({index + 1})" for index in range(class_count)]
        max_line_count = _GRID_HEIGHT_PIXELS // class_count // _LINE_PIXELS
        row_labels = [
            _wrap_row_label(f"{number} {label}", max_line_count)
            for number, label in zip(labels, row_labels, strict=True)
        ]
    label_pixels = max(map(compute_display_width, labels)) * CHARACTER_PIXELS
    left_margin = 26 + max(map(compute_display_width, "\n".join(row_labels).split("\n"))) * CHARACTER_PIXELS
    cell_pixels = (WIDTH_PIXELS - left_margin) / class_count
    are_labels_rotated = label_pixels > cell_pixels - 4
    bottom_margin = 34 + 0.65 * label_pixels if are_labels_rotated else 38
    canvas = Canvas(_GRID_HEIGHT_PIXELS + bottom_margin, left=left_margin, bottom=bottom_margin, right=2, top=2)
    _draw_cells(canvas, plot, max_text_length=int(cell_pixels / CHARACTER_PIXELS))
    x_label_style = _ROTATED_LABEL_STYLE if are_labels_rotated else {}
    canvas.axes.set_xticks(range(class_count), labels, color=COLORS["text"], **x_label_style)
    canvas.axes.set_yticks(range(class_count), row_labels, color=COLORS["text"])
    canvas.axes.set(xlim=(-0.5, class_count - 0.5), ylim=(class_count - 0.5, -0.5))
    canvas.set_axis_labels("predicted", "true", x_label_offset=bottom_margin - 16)
    return canvas


def _wrap_row_label(label: str, max_line_count: int) -> str:
    """Break `label` between words. The middle of what exceeds `max_line_count` lines is cut."""
    lines = split_lines(label, _WRAPPED_LINE_WIDTH)
    last_line = truncate_label(" ".join(lines[max_line_count - 1 :]), _WRAPPED_LINE_WIDTH)
    return "\n".join([*lines[: max_line_count - 1], last_line]).rstrip("\n")


def _draw_cells(canvas: Canvas, plot: MatrixPlot, max_text_length: int) -> None:
    axes, counts = canvas.axes, np.array(plot["counts"])
    row_fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    cells = list(np.ndindex(counts.shape))
    rectangles = [Rectangle((column - 0.48, row - 0.48), 0.96, 0.96) for row, column in cells]
    # The opacity stays low enough for the text to be legible in both themes.
    colors = [to_rgba(COLORS["model"], 0.05 + 0.5 * row_fractions[cell]) for cell in cells]
    axes.add_collection(PatchCollection(rectangles, facecolors=colors, linewidths=0))
    for row, column in plot["highlighted_cells"]:
        corner = column - 0.46, row - 0.46
        axes.add_patch(Rectangle(corner, 0.92, 0.92, fill=False, edgecolor=COLORS["cause"], linewidth=2.5))
    has_large_cells = len(counts) <= _MAX_CLASSES_WITH_LARGE_CELLS
    for row, column in cells:
        if counts[row, column] or has_large_cells:
            text = _format_cell_count(counts[row, column], max_text_length)
            if len(counts) <= _MAX_CLASSES_WITH_PERCENTAGES:
                text += f"\n{format_percent(round(row_fractions[row, column], 3))}"
            axes.text(column, row, text, ha="center", va="center", size=13 if has_large_cells else 10)


def _format_cell_count(count: float, max_length: int) -> str:
    """Format `count`, abbreviated as in "1.2M" if it is longer than `max_length`."""
    text = format_number(count, 3)
    if len(text) <= max_length or not 1e3 <= count < 1e12:
        return text
    exponent = int(np.log10(count)) // 3
    return format_number(count / 1000**exponent, 2) + "kMB"[exponent - 1]
