"""The values that a figure draws, read back from what Matplotlib holds of it.

So they are the plotted ones by construction, in the axes' units and with the figure's pseudonyms.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Rectangle, StepPatch
from numpy.typing import NDArray

from burstlab.plotting.scales import Scale, scale_of
from burstlab.results.tables import write_table

Floats = NDArray[np.float64]
_ENDS = ("", "_low", "_high", "_q1", "_q3")
COLUMNS = [
    *("panel", "series", "mark", "number"),
    *(f"{axis}{end}" for axis in "xy" for end in _ENDS),
    *("value", "x_axis", "y_axis", "value_axis", "legend"),
]
_OTHER = {"x": "y", "y": "x"}
_LINES_OF_A_BOX = 5
"""`Axes.bxp` draws two whiskers, two caps and the median, in that order."""


@dataclass
class _Marks:
    """Marks of one kind and series. `cells` has an array for each column that they fill."""

    mark: str
    series: str
    cells: dict[str, Any] = field(default_factory=dict)


def _series(artist: Artist | BarContainer) -> str:
    label = str(artist.get_label() or "")
    return "" if label.startswith("_") else label.strip()


def _in_data(artist: Artist, axes: Axes) -> str:
    """Return the axes in whose units the artist is placed: `xy`, `x`, `y` or none."""
    both = artist.get_transform().contains_branch_seperately(axes.transData)
    return "".join(axis for axis, is_data in zip("xy", both, strict=True) if is_data)


def _line(line: Line2D, axes: Axes) -> Iterator[_Marks]:
    cells, placed = (
        dict(zip("xy", np.asarray(line.get_xydata()).T, strict=True)),
        _in_data(line, axes),
    )
    if placed == "xy":
        steps = "step" if str(line.get_drawstyle()).startswith("steps") else "line"
        yield _Marks("point" if line.get_linestyle() == "None" else steps, _series(line), cells)
    elif placed and _series(line):  # Without a label, it only marks zero or the like.
        yield _Marks("rule", _series(line), {placed: cells[placed][:1]})


def _vertices(collection: LineCollection | PolyCollection) -> list[Floats]:
    return [np.asarray(path.vertices, float) for path in collection.get_paths()]


def _segments(collection: LineCollection) -> Iterator[_Marks]:
    paths, series = _vertices(collection), _series(collection)
    if {len(path) for path in paths} == {2}:
        ends = np.array(paths)
        ends = ends[np.isfinite(ends).all(axis=(1, 2))]
        for place, axis in enumerate("xy"):
            if (ends[:, 0, place] == ends[:, 1, place]).all() and np.ptp(ends, axis=1).any():
                low, high = np.sort(ends[:, :, 1 - place]).T
                spans = {f"{_OTHER[axis]}_low": low, f"{_OTHER[axis]}_high": high}
                yield _Marks("interval", series, {axis: ends[:, 0, place], **spans})
                return
        if not np.ptp(ends, axis=1).any():
            return
    yield from (_Marks("line", series, {"x": path[:, 0], "y": path[:, 1]}) for path in paths)


def _boxes(series: str, along: str, places: Floats, **levels: Floats) -> _Marks:
    cells = {f"{along}_{end}".removesuffix("_median"): own for end, own in levels.items()}
    return _Marks("box", series, {_OTHER[along]: places, **cells})


def _grouped_boxes(boxes: PolyCollection, whiskers: Any, medians: Any) -> _Marks:
    """Read what `plotting.boxes` draws: for each box two whiskers, each with its cap."""
    arms, middles = np.array(_vertices(whiskers)), np.array(_vertices(medians))
    (q1, low), (q3, high) = arms[0::4, :, 1].T, arms[2::4, :, 1].T
    levels = {"low": low, "q1": q1, "median": middles[:, 0, 1], "q3": q3, "high": high}
    return _boxes(_series(boxes), "y", arms[0::4, 0, 0], **levels)


def _lying_boxes(lines: list[Line2D]) -> _Marks:
    parts = np.array([line.get_xydata() for line in lines], float).reshape(
        -1, _LINES_OF_A_BOX, 2, 2
    )
    (q1, low), (q3, high) = parts[:, 0, :, 0].T, parts[:, 1, :, 0].T
    levels = {"low": low, "q1": q1, "median": parts[:, 4, 0, 0], "q3": q3, "high": high}
    return _boxes("", "x", parts[:, 0, 0, 1], **levels)


def _bars(bars: BarContainer) -> _Marks:
    along = "x" if bars.orientation == "horizontal" else "y"
    boxes = np.array([bar.get_bbox().bounds for bar in bars], float).reshape(-1, 4)
    base, side, length, width = (boxes if along == "x" else boxes[:, [1, 0, 3, 2]]).T
    cells = {_OTHER[along]: side + width / 2, along: length}
    if base.any():
        cells |= {f"{along}_low": base, f"{along}_high": base + length}
    return _Marks("bar", _series(bars), cells)


def _scatter(dots: PathCollection, axes: Axes) -> _Marks:
    """Its entry in the legend is a line without points, of the same colour."""
    shades = {to_rgb(tuple(shade)) for shade in np.asarray(dots.get_edgecolor())}
    keys = (_series(line) for line in axes.lines if to_rgb(line.get_color()) in shades)
    x, y = np.asarray(dots.get_offsets(), float).T
    return _Marks("point", _series(dots) or next(filter(None, keys), ""), {"x": x, "y": y})


def _cells(image: AxesImage) -> _Marks:
    values: Floats = np.ma.filled(np.ma.asarray(image.get_array(), float), np.nan)
    left, right, bottom, top = image.get_extent()
    rows, columns = np.nonzero(np.isfinite(values))
    cells = {"value": values[rows, columns]}
    for axis, places, edges in (
        ("x", columns, np.linspace(left, right, values.shape[1] + 1)),
        ("y", rows, np.linspace(top, bottom, values.shape[0] + 1)),
    ):
        cells |= {f"{axis}_low": edges[places], f"{axis}_high": edges[places + 1]}
    return _Marks("cell", "", cells)


def _marks_in(axes: Axes) -> Iterator[_Marks]:
    bars = {own[0]: own for own in axes.containers if isinstance(own, BarContainer) and len(own)}
    if any(
        isinstance(patch, PathPatch) and not isinstance(patch, StepPatch) for patch in axes.patches
    ):
        yield _lying_boxes(list(axes.lines))
        return
    artists, outliers_of = iter(axes.get_children()), None
    for artist in artists:
        series, box, outliers_of = _series(artist), outliers_of, None
        if artist in bars:
            yield _bars(bars[artist])
        elif isinstance(artist, Line2D) and box is not None and artist.get_marker() == ".":
            yield from (_Marks("outlier", box, own.cells) for own in _line(artist, axes))
        elif isinstance(artist, Line2D):
            yield from _line(artist, axes)
        elif isinstance(artist, LineCollection) and _in_data(artist, axes) == "xy":
            yield from _segments(artist)
        elif isinstance(artist, PolyCollection) and _in_data(artist, axes) == "xy":
            yield _grouped_boxes(artist, next(artists), next(artists))
            outliers_of = series
        elif isinstance(artist, PolyCollection):
            spans = np.array([(path[:, 0].min(), path[:, 0].max()) for path in _vertices(artist)])
            yield _Marks("span", series, {"x_low": spans[:, 0], "x_high": spans[:, 1]})
        elif isinstance(artist, PathCollection):
            yield _scatter(artist, axes)
        elif isinstance(artist, StepPatch):
            heights, edges, _ = artist.get_data()
            yield _Marks("step", series, {"x_low": edges[:-1], "x_high": edges[1:], "y": heights})
        elif isinstance(artist, Rectangle) and series and _in_data(artist, axes) == "x":
            left = np.array([artist.get_x()])
            yield _Marks("span", series, {"x_low": left, "x_high": left + artist.get_width()})
        elif isinstance(artist, AxesImage):
            yield _cells(artist)


def _give_interval(interval: _Marks, owner: _Marks) -> bool:
    """Put an interval into the rows of the points or bars that it belongs to, if it does."""
    axis = "x" if "x" in interval.cells else "y"
    if owner.mark not in ("point", "bar") or axis not in owner.cells:
        return False
    places, wanted = (np.round(np.asarray(own.cells[axis], float), 9) for own in (owner, interval))
    rows = np.arange(len(places))
    if not np.array_equal(places, wanted):
        if len({*places.tolist()}) < len(places):
            return False
        if ((rows := pd.Index(places).get_indexer(wanted)) < 0).any():
            return False
    interval.series = owner.series
    if f"{_OTHER[axis]}_low" in owner.cells:  # A second interval keeps rows of its own.
        return True
    for column in interval.cells.keys() - {axis}:
        owner.cells[column] = np.full(len(places), np.nan)
        owner.cells[column][rows] = interval.cells[column]
    interval.cells = {}
    return True


def _with_intervals(every: list[_Marks]) -> list[_Marks]:
    """Points are drawn just after their intervals, and bars before theirs."""
    for place, interval in enumerate(every):
        if interval.mark == "interval" and not interval.series:
            points = [own for own in every[place:] if own.mark == "point"][:1]
            bars = [own for own in every[:place] if own.mark == "bar"][-1:]
            any(_give_interval(interval, owner) for owner in (*bars, *points))
    return [marks for marks in every if marks.cells]


def _rows(marks: _Marks, scales: dict[str, Scale]) -> dict[str, list[Any]]:
    cells = {column: np.asarray(values, float) for column, values in marks.cells.items()}
    drawn = np.all(
        [np.isfinite(cells[name]) for name in cells.keys() & {"x", "y"}] or [True], axis=0
    )
    if "x" in cells and marks.mark == "point":
        drawn = drawn & scales["x"].shows(cells["x"])
    drawn = np.broadcast_to(drawn, len(next(iter(cells.values()))))
    cells, rows = {column: values[drawn] for column, values in cells.items()}, {}
    if marks.mark == "cell":
        rows["value"] = cells["value"].tolist()
        return rows | {a: scales[a].of_cells(cells[f"{a}_low"], cells[f"{a}_high"]) for a in "xy"}
    if marks.mark == "bar" and scales["x"].is_time:
        del cells["x"]  # A length is no date.
    return {column: scales[column[0]].read(values, marks.mark) for column, values in cells.items()}


def plotted_values(figure: Figure) -> pd.DataFrame:
    """Return a row for each mark. It has to be called before the labels are fitted."""
    keys = [image.colorbar for axes in figure.axes for image in axes.images if image.colorbar]
    panels = [axes for axes in figure.axes if axes not in [key.ax for key in keys]]
    titles = [" ".join((axes.get_title() or axes.get_title("left")).split()) for axes in panels]
    table: dict[str, list[Any]] = {column: [] for column in COLUMNS}
    numbers = count(1)
    for place, (axes, title) in enumerate(zip(panels, titles, strict=True), 1):
        scales = {axis: scale_of(axes, axis, panels) for axis in "xy"}
        shared: dict[str, Any] = {f"{axis}_axis": scale.label for axis, scale in scales.items()}
        shared["panel"] = (
            title if title and titles.count(title) == 1 else f"{place}: {title}".strip(": ")
        )
        shared["legend"] = "".join(own.get_title().get_text() for own in figure.legends)
        if axes.images:
            shared["value_axis"] = keys[0].ax.get_ylabel() if keys else title
        for marks in _with_intervals(list(_marks_in(axes))):
            rows = _rows(marks, scales)
            if length := len(next(iter(rows.values()))):
                same = shared | {
                    "series": marks.series,
                    "mark": marks.mark,
                    "number": next(numbers),
                }
                for column, cells in table.items():
                    cells += rows.get(column) or [same.get(column)] * length
    return pd.DataFrame(table)


def write_values(path: Path, figure: Figure, synthetic: bool) -> None:
    values = plotted_values(figure)
    write_table(path, values.assign(data="SYNTHETIC") if synthetic else values)
