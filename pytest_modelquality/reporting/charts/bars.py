"""Horizontal bars, one per segment. Each label is above its bar, so that long labels fit on a narrow screen."""

import numpy as np
from matplotlib.axes import Axes

from ...formatting import format_count
from ..plot_data import BarMarker, BarPlot, SegmentBar
from ..text_width import compute_display_width
from .canvas import COLORS, ArtistStyle, Canvas, compute_legend_height, wrap_label

_ROW_HEIGHT_PIXELS = 33
_BAR_HEIGHT = 0.3  # As a fraction of a row.
_LINE_HEIGHT = 0.4  # Of a label, as a fraction of a row.
_MAX_LINE_WIDTH = 54  # In characters, for the label and the value together.
_STATUS_COLORS = frozendict({None: "model", "failed": "failed", "inconclusive": "warned"})
MARKER_STYLES: dict[BarMarker, ArtistStyle] = {
    "limit": {"marker": "|", "markersize": 14, "markeredgewidth": 2, "color": COLORS["text"]},
    "all rows": {"marker": "|", "markersize": 14, "markeredgewidth": 2, "color": COLORS["muted"]},
    "baseline": {"marker": "D", "markersize": 7, "markerfacecolor": COLORS["card"], "color": COLORS["text"]},
}


def draw_bar_plot(plot: BarPlot) -> Canvas:
    bars = plot["bars"]
    marker_names = [name for name in MARKER_STYLES if any(name in bar["markers"] for bar in bars)]
    # Rows for the bars, each marker and both interval bounds. They are rescaled so that huge values cannot overflow.
    values = np.array([[bar["value"], *(bar["markers"].get(name, np.nan) for name in marker_names)] for bar in bars]).T
    values = np.vstack([values, np.transpose([bar.get("interval", [np.nan, np.nan]) for bar in bars])])
    values /= np.nanmax(np.abs(values)) or 1
    low, high = min(np.nanmin(values), 0), max(np.nanmax(values), 0)
    high += 0.04 * (high - low) or 1

    bottom_margin = compute_legend_height(marker_names) + 4
    labels = list(map(_wrap_label, bars))
    row_ends = np.cumsum([1 + _LINE_HEIGHT * (len(lines) - 1) for lines in labels])
    canvas = Canvas(_ROW_HEIGHT_PIXELS * float(row_ends[-1]) + bottom_margin, left=2, bottom=bottom_margin, right=4)
    axes, y_positions = canvas.axes, row_ends - 0.28
    axes.set_axis_off()
    colors = [COLORS["cause" if bar["is_cause"] else _STATUS_COLORS[bar["status"]]] for bar in bars]
    axes.barh(y_positions, high - low, left=low, height=_BAR_HEIGHT, color=COLORS["border"], alpha=0.45)
    axes.barh(y_positions, values[0], height=_BAR_HEIGHT, color=colors)
    if np.isfinite(values[-1]).any():
        errors = np.abs(values[-2:] - values[0])
        axes.errorbar(values[0], y_positions, xerr=errors, fmt="none", ecolor=COLORS["text"], capsize=3, clip_on=False)
    for y_position, bar, lines in zip(y_positions, bars, labels, strict=True):
        _draw_bar_text(axes, bar, lines, y_position - _BAR_HEIGHT)
    handles = [
        axes.plot(marker_values, y_positions, linestyle="", clip_on=False, **MARKER_STYLES[name])[0]
        for name, marker_values in zip(marker_names, values[1:-2], strict=True)
    ]
    axes.set(xlim=(low, high), ylim=(row_ends[-1], 0))
    canvas.add_legend(handles, marker_names)
    return canvas


def _format_status(bar: SegmentBar) -> str:
    return bar["status"] or ("(likely cause)" if bar["is_cause"] else "")


def _format_value(bar: SegmentBar) -> str:
    return f"{bar['formatted_value']} {_format_status(bar)}".rstrip()


def _wrap_label(bar: SegmentBar) -> list[str]:
    """Return the lines of the label with its row count, each narrow enough to leave room for the value."""
    max_width = _MAX_LINE_WIDTH - len(_format_value(bar)) - 2
    lines = wrap_label(bar["label"], max_width)
    if not bar["row_count"]:
        return lines
    count = f"({format_count(bar['row_count'], 'row')})"
    last_line = f"{lines[-1]} {count}"
    return [*lines[:-1], last_line] if compute_display_width(last_line) <= max_width else [*lines, count]


def _draw_bar_text(axes: Axes, bar: SegmentBar, label_lines: list[str], y_position: float) -> None:
    """Draw the label on the left, ending at `y_position`, and the value and status on the right."""
    transform, weight = axes.get_yaxis_transform(), "bold" if _format_status(bar) else "normal"
    for index, line in enumerate(label_lines, 1 - len(label_lines)):
        axes.text(0, y_position + index * _LINE_HEIGHT, line, transform=transform)
    axes.text(1, y_position, _format_value(bar), ha="right", weight=weight, transform=transform)
