"""Rendering of plot data as inline SVG. Matplotlib draws it, and the page's style sheet supplies the colors."""

from ..plot_data import Plot
from .bars import draw_bar_plot
from .canvas import apply_chart_style
from .gauge import render_gauge
from .matrix import draw_matrix_plot
from .xy import draw_xy_plot

__all__ = ["apply_chart_style", "render_gauge", "render_plot"]


def render_plot(plot: Plot, id_prefix: str) -> str:
    """Return `plot` as an SVG element. `id_prefix` makes its ids unique on the page."""
    if plot["kind"] == "xy":
        canvas = draw_xy_plot(plot)
    elif plot["kind"] == "bars":
        canvas = draw_bar_plot(plot)
    else:
        canvas = draw_matrix_plot(plot)
    return canvas.render_svg(id_prefix, f"{plot['title']}. {plot['caption']}")
