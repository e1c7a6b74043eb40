"""What a place on an axis stands for: a number, a time or a name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryFormatter
from matplotlib.dates import DateLocator
from matplotlib.ticker import FixedFormatter, FixedLocator, PercentFormatter
from numpy.typing import NDArray

from burstlab.base.units import DAY_S, MIB, format_size

_NAMES = WeakKeyDictionary[Axis, list[str]]()
Floats = NDArray[np.float64]


def name_places(axis: Axis, names: Sequence[str]) -> None:
    """Say what each whole place stands for, where the ticks name only some or cut them short."""
    _NAMES[axis] = list(map(str, names))


@dataclass(frozen=True)
class Scale:
    label: str
    names: dict[float, str]
    """By place."""
    is_named: bool
    """Whether every place has a name. If not, only a bar at a named place gets it."""
    is_time: bool
    factor: float
    limits: tuple[float, float]

    def shows(self, places: Floats) -> NDArray[np.bool_]:
        """An excerpt of a history is drawn from all of its days."""
        inside = (places >= min(self.limits)) & (places <= max(self.limits))
        return inside | (not self.is_time)

    def read(self, places: Floats, mark: str = "") -> list[Any]:
        if self.is_time:
            times = (np.nan_to_num(places) * DAY_S * 1000).round().astype("datetime64[ms]")
            unit: Any = "ms" if (times != times.astype("datetime64[s]")).any() else "s"
            return list(np.datetime_as_string(times, unit, "UTC").tolist())
        if self.is_named:
            return [self.names.get(place) for place in places.round().tolist()]
        numbers = [float(f"{x:.9g}") for x in (places * self.factor).tolist()]
        if mark == "bar":
            return list(map(self.names.get, places.round(9).tolist(), numbers))
        return numbers

    def of_cells(self, lows: Floats, highs: Floats) -> list[Any]:
        """Return where each cell of a picture starts, or the names of all that it covers."""
        if not self.is_named:
            return self.read(lows if self.is_time else (lows + highs) / 2)
        spans = list(
            zip(
                np.ceil(lows).astype(int).tolist(), np.ceil(highs).astype(int).tolist(), strict=True
            )
        )
        names = {
            span: "; ".join(filter(None, map(self.names.get, range(*span)))) for span in {*spans}
        }
        return [names[span] for span in spans]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _tick_names(axis: Axis) -> dict[float, str]:
    """Return the labels that a figure has given to ticks. Matplotlib keeps them in three ways."""
    if axis in _NAMES:
        return dict(enumerate(_NAMES[axis]))
    formatter = axis.get_major_formatter()
    given = isinstance(getattr(formatter, "func", None), partial)
    if not (given or isinstance(formatter, FixedFormatter | StrCategoryFormatter)):
        return {}
    places = np.asarray(axis.get_major_locator()(), float)
    labels = map(_one_line, formatter.format_ticks(places.tolist()))
    return dict(zip(places.round(9).tolist(), labels, strict=True))


def _in_bytes(axis: Axis) -> bool:
    locator = axis.get_major_locator()
    sizes = list(locator()) if isinstance(locator, FixedLocator) else [MIB]
    is_log = axis.get_scale() == "log" and bool(sizes)
    return is_log and axis.get_major_formatter()(sizes[0], 0) == format_size(sizes[0])


def scale_of(axes: Axes, which: str, panels: list[Axes]) -> Scale:
    """`which` is x or y. A panel without a label or names has those of its row or column."""

    def line_of(panel: Axes) -> object:
        cell = panel.get_subplotspec()
        return cell and (cell.colspan if which == "x" else cell.rowspan)

    axis: Axis = getattr(axes, f"{which}axis")
    in_line = [axis, *(getattr(p, f"{which}axis") for p in panels if line_of(p) == line_of(axes))]
    is_time = isinstance(axis.get_major_locator(), DateLocator)
    names = _tick_names(axis) if axis.get_scale() == "linear" else {}
    if names and not any(names.values()):
        names = next((own for own in map(_tick_names, in_line) if any(own.values())), {})
    places = sorted(names)
    is_named = bool(names) and places == list(np.arange(round(places[0]), places[-1] + 1))
    alike = in_line[:1] if is_named and which == "y" else in_line
    label = next(filter(None, (_one_line(own.get_label_text()) for own in alike)), "")
    formatter = axis.get_major_formatter()
    factor = 100 / formatter.xmax if isinstance(formatter, PercentFormatter) else 1
    label = "Time (UTC)" if is_time else f"{label} (bytes)" if _in_bytes(axis) else label
    low, high = axis.get_view_interval() if is_time else (0, 0)
    return Scale(label, names, is_named, is_time, factor, (low, high))
