"""The plot data that `plots` computes and `charts` draws. It is plain JSON, so it can travel between processes."""

from typing import Literal, NotRequired, TypedDict

type PlotMark = Literal["points", "rings", "diamond", "line", "line_with_points", "area", "steps", "bars", "band"]
# What a series represents, from which `charts` derives its color and line style.
type PlotRole = Literal["model", "baseline", "reference", "trend", "cause", "class"]
type BarStatus = Literal["failed", "inconclusive"]
type BarMarker = Literal["limit", "all rows", "baseline"]


class PlotAxis(TypedDict):
    label: str
    low: float
    high: float
    is_percent: bool
    is_date: NotRequired[bool]  # The coordinates are days since 1970.


class PlotSeries(TypedDict):
    mark: PlotMark
    role: PlotRole
    label: str  # Empty for a series without a legend entry.
    x: list[float]  # For "area" and "steps", the bin edges: one value more than `y`. For "band", its outline.
    y: list[float]


class SegmentBar(TypedDict):
    label: str
    row_count: int | None  # None if the value is estimated from a sample.
    value: float
    formatted_value: str
    status: BarStatus | None
    is_cause: bool
    markers: dict[BarMarker, float]  # The values that `value` is compared with.
    interval: NotRequired[list[float]]  # The bounds of the 95% confidence interval of `value`.


class PlotHeader(TypedDict):
    title: str
    caption: str
    shows_cause: bool
    is_sampled: bool


class XYPlot(PlotHeader):
    kind: Literal["xy"]
    x_axis: PlotAxis
    y_axis: PlotAxis
    series: list[PlotSeries]


class BarPlot(PlotHeader):
    kind: Literal["bars"]
    bars: list[SegmentBar]


class MatrixPlot(PlotHeader):
    kind: Literal["matrix"]
    labels: list[str]
    counts: list[list[float]]
    highlighted_cells: list[list[int]]  # Pairs of a row index and a column index.


type Plot = XYPlot | BarPlot | MatrixPlot


class PlotSet(TypedDict):
    """The value of `ModelResult.plots`."""

    plots: list[Plot]
    note: str
