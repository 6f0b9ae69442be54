"""Scatter plots, curves and histograms on two numeric axes."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num, num2date
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...formatting import format_number
from ..plot_data import PlotAxis, PlotMark, PlotRole, PlotSeries, XYPlot
from .canvas import CHARACTER_PIXELS, COLORS, ArtistStyle, Canvas, compute_legend_height

_HEIGHT_PIXELS = 262
_MAX_TICK_LABEL_LENGTH = 7  # With longer labels, an axis gets half as many ticks.
_MAX_SPARSE_POINTS = 150  # More points are drawn more transparently.
_UNIT_SUFFIXES = frozendict({1e12: "T", 1e9: "B", 1e6: "M", 1e3: "k"})
# By the unit of the ticks, from years to seconds: of any tick, and of one that starts the next larger unit.
_DATE_FORMATS = ("%Y", "%b %Y", "%b %d", "%H:%M", "%H:%M", "%S.%f")
_FIRST_DATE_FORMATS = ("", "%b %Y", "%b %d", "%b %d", "%H:%M", "%H:%M")
# Styles differ in more than their color, for readers who cannot tell the colors apart.
_ROLE_STYLES: dict[PlotRole, ArtistStyle] = {
    "model": {"color": COLORS["model"], "linewidth": 2},
    "baseline": {"color": COLORS["baseline"], "linewidth": 1.6, "linestyle": (0, (1.2, 1.2))},
    "reference": {"color": COLORS["muted"], "linewidth": 1, "linestyle": (0, (5, 3))},
    "trend": {"color": COLORS["text"], "linewidth": 1.3},
    "cause": {"color": COLORS["cause"], "linewidth": 2.4},
}
_CLASS_STYLES: list[ArtistStyle] = [
    {"color": COLORS["model"], "linewidth": 1.7},
    {"color": COLORS["warned"], "linewidth": 1.7, "linestyle": (0, (4, 1))},
    {"color": COLORS["purple"], "linewidth": 1.7, "linestyle": (0, (1, 1))},
    {"color": COLORS["teal"], "linewidth": 1.7, "linestyle": (0, (5, 1, 1, 1))},
    {"color": COLORS["text"], "linewidth": 1.7},
]
_MARK_STYLES: dict[PlotMark, ArtistStyle] = {
    "line": {},
    "rings": {"marker": "o", "markersize": 7, "linestyle": "", "markerfacecolor": "none", "markeredgewidth": 1.2},
    "diamond": {"marker": "D", "markersize": 8, "linestyle": "", "markeredgecolor": COLORS["card"]},
}


def draw_xy_plot(plot: XYPlot) -> Canvas:
    x_axis, y_axis = plot["x_axis"], plot["y_axis"]
    x_ticks, x_tick_labels = _choose_ticks(x_axis)
    y_ticks, y_tick_labels = _choose_ticks(y_axis)
    legend_labels = [series["label"] for series in plot["series"] if series["label"]]
    legend_height = compute_legend_height(legend_labels)
    left_margin = 26 + CHARACTER_PIXELS * max(map(len, y_tick_labels), default=0)
    canvas = Canvas(_HEIGHT_PIXELS + legend_height, left=left_margin, bottom=38 + legend_height, right=10, top=4)
    axes, class_styles = canvas.axes, iter(_CLASS_STYLES)
    legend_handles = []
    for series in plot["series"]:
        style = next(class_styles) if series["role"] == "class" else _ROLE_STYLES[series["role"]]
        handle = _draw_series(axes, series, style)
        if series["label"]:
            legend_handles.append(handle)
    axes.set_xticks(x_ticks, x_tick_labels)
    axes.set_yticks(y_ticks, y_tick_labels)
    axes.set(xlim=_compute_padded_limits(x_axis), ylim=_compute_padded_limits(y_axis))
    axes.grid()
    canvas.set_axis_labels(x_axis["label"], y_axis["label"])
    canvas.add_legend(legend_handles, legend_labels)
    return canvas


def _compute_padded_limits(axis: PlotAxis) -> tuple[float, float]:
    padding = (axis["high"] - axis["low"]) * 0.03
    return axis["low"] - padding, axis["high"] + padding


def _choose_ticks(axis: PlotAxis, max_interval_count: int = 6) -> tuple[list[float], list[str]]:
    """Return the positions and the labels of the ticks."""
    low, high = _compute_padded_limits(axis)
    if axis.get("is_date"):
        return _choose_date_ticks(low, high)
    locator = MaxNLocator(max_interval_count, steps=[1, 2, 5, 10])
    ticks = [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
    labels = format_tick_labels(ticks, axis["is_percent"])
    if max_interval_count > 3 and max(map(len, labels), default=0) > _MAX_TICK_LABEL_LENGTH:
        return _choose_ticks(axis, 3)
    return ticks, labels


def _choose_date_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Return ticks for days since 1970."""
    epoch, locator = float(date2num(np.datetime64("1970-01-01"))), AutoDateLocator(minticks=2, maxticks=6)
    values = np.asarray(locator.tick_values(num2date(low + epoch), num2date(high + epoch))).tolist()
    ticks = [float(value) - epoch for value in values if low <= value - epoch <= high]
    formatter = ConciseDateFormatter(locator, formats=_DATE_FORMATS, zero_formats=_FIRST_DATE_FORMATS)
    return ticks, formatter.format_ticks([tick + epoch for tick in ticks]) if ticks else []


def format_tick_labels(ticks: list[float], is_percent: bool) -> list[str]:
    """Return short labels, such as "50k", with enough digits to distinguish adjacent ticks."""
    magnitude, step = max(map(abs, ticks), default=0), min(np.diff(ticks), default=1)
    if is_percent:
        unit, suffix = 0.01, "%"
    else:
        unit = next((unit for unit in _UNIT_SUFFIXES if 2 * unit <= magnitude < 1e15 and step * 100 >= unit), 1)
        suffix = _UNIT_SUFFIXES.get(unit, "")
    digits = 2 + int(np.log10(max(magnitude / step, 1)))
    labels = ["0" if abs(tick) < step / 1e3 else format_number(tick / unit, digits) + suffix for tick in ticks]
    return [label.replace("-", "−") for label in labels]


def _draw_series(axes: Axes, series: PlotSeries, style: ArtistStyle) -> Artist:
    """Draw `series`, and return its legend handle."""
    x, y, color, is_cause = series["x"], series["y"], style["color"], series["role"] == "cause"
    match series["mark"]:
        case "area":
            return axes.stairs(y, x, fill=True, color=color, linewidth=0, alpha=0.85 if is_cause else 0.5)
        case "band":
            return axes.fill(x, y, color=color, linewidth=0, alpha=0.22)[0]
        case "steps":
            return axes.stairs(y, x, **style)
        case "bars":
            return axes.bar(x, y, color=color).patches[0]
        case "points":
            style = {"marker": "^" if is_cause else "o", "linestyle": "", "color": color, "markeredgewidth": 0}
            alpha = 0.4 if len(x) > _MAX_SPARSE_POINTS and not is_cause else 0.7
            axes.plot(x, y, markersize=5 if is_cause else 3.6, alpha=alpha, **style)
            return Line2D([], [], markersize=6, **style)
        case "line_with_points":
            return axes.plot(x, y, marker="s" if series["role"] == "baseline" else "o", markersize=4, **style)[0]
        case mark:
            return axes.plot(x, y, **(style | _MARK_STYLES[mark]))[0]
