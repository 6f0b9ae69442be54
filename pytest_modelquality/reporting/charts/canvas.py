"""A Matplotlib figure with dimensions in pixels, and its conversion to inline SVG."""

import io
import math
import re
import warnings
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ...formatting import escape_unprintable
from ..text_width import compute_display_width, split_lines, truncate_middle

type ArtistStyle = dict[str, Any]  # Keyword arguments for a Matplotlib drawing method.

WIDTH_PIXELS = 340
CHARACTER_PIXELS = 6.1  # The approximate mean width of a character.
_FONT_SIZE_PIXELS = 11
_DPI = 72  # At this resolution, Matplotlib's points are pixels.
_LEGEND_ROW_PIXELS = 17
_LEGEND_LINE_PIXELS = 13
_LEGEND_HANDLE_PIXELS = 28
_MAX_LEGEND_LABEL_WIDTH = 48
_MAX_WRAPPED_LABEL_WIDTH = 500  # A longer text is a document, and not a name.

_COLOR_NAMES = (
    "text",
    "muted",
    "border",
    "card",
    "model",
    "baseline",
    "cause",
    "failed",
    "warned",
    "passed",
    "purple",
    "teal",
)
# Placeholder colors. The SVG gets the variables of page.css in their place, so it follows the light or dark theme.
COLORS = frozendict({name: f"#fe01{index:02x}" for index, name in enumerate(_COLOR_NAMES)})
_CSS_VARIABLES = frozendict({color: f"var(--{name})" for name, color in COLORS.items()})
_RC_PARAMS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,  # Users' names may contain dollar signs.
    "font.size": _FONT_SIZE_PIXELS,
    "text.color": COLORS["text"],
    "axes.labelcolor": COLORS["muted"],
    "axes.edgecolor": COLORS["border"],
    "axes.axisbelow": True,
    "grid.color": COLORS["border"],
    "grid.linewidth": 0.6,
    "xtick.color": COLORS["muted"],
    "ytick.color": COLORS["muted"],
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.fontsize": _FONT_SIZE_PIXELS - 0.5,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.1,
    "legend.columnspacing": 0.8,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.2,
}
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_FONT_FAMILY_DECLARATION = re.compile(r"font-family:[^;]*;?\s*")


@contextmanager
def apply_chart_style() -> Generator[None]:
    """Replace the user's Matplotlib settings with those of the report, and restore them on exit."""
    with matplotlib.style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        # The browser renders the text, so a glyph that Matplotlib's fonts lack is harmless.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Canvas:
    """A figure with one pair of axes. The margins are fixed, because a layout engine is slower than the drawing."""

    def __init__(self, height: float, *, left: float = 0, bottom: float = 0, right: float = 0, top: float = 0) -> None:
        self._height = height
        self._axes_width, self._axes_height = WIDTH_PIXELS - left - right, height - bottom - top
        self._left = left
        self._figure = Figure((WIDTH_PIXELS / _DPI, height / _DPI), dpi=_DPI, frameon=False)
        bounds = (left / WIDTH_PIXELS, bottom / height, self._axes_width / WIDTH_PIXELS, self._axes_height / height)
        self.axes = self._figure.add_axes(bounds, frameon=False)

    def set_axis_labels(self, x_label: str, y_label: str, x_label_offset: float = 22) -> None:
        """Label the axes at fixed positions, so that Matplotlib need not measure every tick label.

        `x_label_offset` is the distance in pixels from the bottom of the axes to `x_label`.
        """
        self.axes.set(xlabel=escape_unprintable(x_label), ylabel=escape_unprintable(y_label))
        self.axes.xaxis.set_label_coords(0.5, -x_label_offset / self._axes_height)
        self.axes.yaxis.set_label_coords(-(self._left - 13) / self._axes_width, 0.5)

    def add_legend(self, handles: Sequence[Artist], labels: Sequence[str]) -> None:
        if handles:
            # The leading space prevents Matplotlib from dropping a label that starts with an underscore.
            texts = [" " + "\n ".join(wrap_label(label, _MAX_LEGEND_LABEL_WIDTH)) for label in labels]
            self._figure.legend(handles, texts, loc="lower center", ncols=_count_legend_columns(labels))

    def render_svg(self, id_prefix: str, description: str) -> str:
        """Return an SVG element whose ids start with `id_prefix` and whose accessible name is `description`."""
        buffer = io.StringIO()
        self._figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        root = ElementTree.fromstring(buffer.getvalue())
        root.attrib = {
            "viewBox": f"0 0 {WIDTH_PIXELS} {self._height:g}",
            "role": "img",
            "aria-label": escape_unprintable(description),
        }
        _convert_to_inline_svg(root, id_prefix)
        return ElementTree.tostring(root, encoding="unicode")


def truncate_label(label: str, max_width: int) -> str:
    """Escape the control characters of `label`, and shorten it to `max_width` characters."""
    return truncate_middle(escape_unprintable(label), max_width)


def wrap_label(label: str, max_width: int) -> list[str]:
    """Escape the control characters of `label`, and split it into lines of `max_width` characters."""
    return split_lines(truncate_label(label, _MAX_WRAPPED_LABEL_WIDTH), max_width)


def compute_legend_height(labels: Sequence[str]) -> float:
    if not labels:
        return 0
    extra_line_count = sum(len(wrap_label(label, _MAX_LEGEND_LABEL_WIDTH)) - 1 for label in labels)
    row_count = math.ceil(len(labels) / _count_legend_columns(labels))
    return _LEGEND_ROW_PIXELS * row_count + _LEGEND_LINE_PIXELS * extra_line_count + 4


def _count_legend_columns(labels: Sequence[str]) -> int:
    """Return the smallest column count that minimizes the number of legend rows."""
    lengths = [compute_display_width(truncate_label(label, _MAX_LEGEND_LABEL_WIDTH).strip()) for label in labels]
    widths = [length * CHARACTER_PIXELS + _LEGEND_HANDLE_PIXELS for length in lengths]
    for column_count in range(len(labels), 1, -1):
        # Matplotlib fills a legend column by column, and gives the remainder to the first columns.
        quotient, remainder = divmod(len(labels), column_count)
        boundaries = [column * quotient + min(column, remainder) for column in range(column_count + 1)]
        if sum(max(widths[start:end]) for start, end in pairwise(boundaries)) <= WIDTH_PIXELS:
            row_count = math.ceil(len(labels) / column_count)
            return math.ceil(len(labels) / row_count)
    return 1


def _convert_to_inline_svg(element: ElementTree.Element, id_prefix: str) -> None:
    """Minify `element` and its descendants in place, and remove their XML namespaces. Text is not changed."""
    element.tag, element.tail = element.tag.rpartition("}")[2], None
    if element.tag != "text":
        element.text = None
    if element.tag == "g":
        element.attrib.pop("id", None)
    _convert_attributes(element.attrib, id_prefix)
    element[:] = [child for child in element if not child.tag.endswith(("}style", "}metadata"))]
    for child in element:
        _convert_to_inline_svg(child, id_prefix)
    # The markers of a scatter plot all have one style, which they can inherit from their group.
    child_styles = {child.get("style") for child in element}
    if len(child_styles) == 1 and all(child.tag == "use" for child in element) and "style" not in element.attrib:
        for child in element:
            element.set("style", child.attrib.pop("style", ""))


def _convert_attributes(attributes: dict[str, str], id_prefix: str) -> None:
    """Prefix ids, round coordinates to 0.1 pixels, and replace placeholder colors with CSS variables."""
    if _XLINK_HREF in attributes:
        attributes["href"] = attributes.pop(_XLINK_HREF)
    for name in attributes.keys() & {"id", "href", "clip-path"}:
        attributes[name] = re.sub(r"[A-Za-z]\w+(?=\)?$)", rf"{id_prefix}\g<0>", attributes[name])
    for name in attributes.keys() & {"d", "x", "y", "transform", "width", "height"}:
        rounded = re.sub(r"\d+\.\d{2,}", lambda match: f"{float(match[0]):.1f}", attributes[name])
        attributes[name] = " ".join(rounded.split())
    if "style" in attributes:
        style = _FONT_FAMILY_DECLARATION.sub("", attributes["style"])
        attributes["style"] = re.sub(r"#\w{6}", lambda match: _CSS_VARIABLES.get(match[0], match[0]), style)
