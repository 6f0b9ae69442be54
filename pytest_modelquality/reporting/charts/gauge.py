"""A gauge that shows a check's value and confidence interval against its limit and baseline.

Horizontal positions and widths are fractions of the gauge's width. Vertical ones are pixels from its center.
"""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ...formatting import count_distinguishing_digits, format_value
from ...results import CheckResult
from .bars import MARKER_STYLES
from .canvas import CHARACTER_PIXELS, COLORS, WIDTH_PIXELS, Canvas

_HEIGHT_PIXELS = 52
_MARGIN = 0.12


class _GaugeLabel(NamedTuple):
    text: str
    center: float

    @property
    def half_width(self) -> float:
        return (len(self.text) * CHARACTER_PIXELS + 8) / WIDTH_PIXELS / 2

    def clamp(self) -> _GaugeLabel:
        """Return the label moved, if necessary, to lie within the gauge."""
        return self._replace(center=min(max(self.center, self.half_width), 1 - self.half_width))


def render_gauge(check: CheckResult, id_prefix: str) -> str:
    """Return the gauge as an SVG element, or an empty string if `check` did not compare a value with a limit."""
    if check.value is None or check.limit is None or check.status == "skipped":
        return ""
    optional_values = {"baseline": check.baseline, "low": check.low, "high": check.high}
    values = {"value": check.value, "limit": check.limit}
    values |= {name: value for name, value in optional_values.items() if value is not None and np.isfinite(value)}
    positions = _compute_positions(values)
    canvas = Canvas(_HEIGHT_PIXELS)
    canvas.axes.set_axis_off()
    canvas.axes.set(xlim=(0, 1), ylim=(-_HEIGHT_PIXELS / 2, _HEIGHT_PIXELS / 2))
    _draw_marks(canvas.axes, check, positions)

    digits = count_distinguishing_digits(check.value, check.limit, check.is_percent)
    value_label = _GaugeLabel(format_value(check.value, check.is_percent, digits), positions["value"]).clamp()
    canvas.axes.text(value_label.center, 13, value_label.text, ha="center", weight="bold")
    labels = [
        _GaugeLabel(f"{name} {format_value(values[name], check.is_percent, digits)}", positions[name])
        for name in ("limit", "baseline")
        if name in values
    ]
    for label in _resolve_overlap(labels):
        canvas.axes.text(label.center, -22, label.text, ha="center", color=COLORS["muted"])
    return canvas.render_svg(id_prefix, ", ".join([f"value {value_label.text}", *(label.text for label in labels)]))


def _compute_positions(values: dict[str, float]) -> dict[str, float]:
    """Map the values linearly to the range between the margins, or to the center if they are all equal."""
    scaled = np.array(list(values.values()), float)
    scaled /= np.abs(scaled).max() or 1  # The difference of huge values would overflow.
    if not np.ptp(scaled):
        return dict.fromkeys(values, 0.5)
    positions = _MARGIN + (scaled - scaled.min()) / np.ptp(scaled) * (1 - 2 * _MARGIN)
    return dict(zip(values, positions.tolist(), strict=True))


def _draw_marks(axes: Axes, check: CheckResult, positions: dict[str, float]) -> None:
    color = COLORS["failed" if check.status == "error" else check.status]
    axes.fill_between([0, 1], -6, 6, color=COLORS["border"], alpha=0.45, linewidth=0)
    # Hatch the failing side with a single line, which NaN breaks into strokes.
    start, end = (positions["limit"], 1) if check.is_upper_bound else (0, positions["limit"])
    strokes = [(x, x + 0.012, np.nan) for x in np.arange(start + 0.004, end - 0.012, 0.018)]
    axes.plot(np.ravel(strokes), [-5.5, 5.5, np.nan] * len(strokes), color=COLORS["failed"], alpha=0.45, linewidth=1)
    axes.plot(positions["limit"], 0, **MARKER_STYLES["limit"])
    if "low" in positions and "high" in positions:
        axes.plot([positions["low"], positions["high"]], [0, 0], color=color, linewidth=3, solid_capstyle="round")
    if "baseline" in positions:
        axes.plot(positions["baseline"], 0, **MARKER_STYLES["baseline"])
    axes.plot(positions["value"], 0, marker="o", markersize=11, color=color, markeredgecolor=COLORS["card"])


def _resolve_overlap(labels: list[_GaugeLabel]) -> list[_GaugeLabel]:
    """Move one or two labels as little as possible, so that they overlap neither each other nor the edges."""
    labels = [label.clamp() for label in sorted(labels, key=lambda label: (label.center, label.half_width))]
    if len(labels) == 1:
        return labels
    left, right = labels
    min_distance = left.half_width + right.half_width
    if right.center - left.center >= min_distance:
        return labels
    left_center = (left.center + right.center - min_distance) / 2
    left_center = max(min(left_center, 1 - right.half_width - min_distance), left.half_width)
    return [left._replace(center=left_center), right._replace(center=left_center + min_distance)]
