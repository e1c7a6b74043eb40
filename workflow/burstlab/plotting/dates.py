"""Axes of time, and the operators' notes on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S
from burstlab.plotting.fitting import FOOTER
from burstlab.plotting.style import em_in, is_narrow, width_in
from burstlab.results.marks import Mark

_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TICKS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
_LEAST_DAYS = 10 / DAY_S
"""With less, the ticks would need fractions of a second."""
NOTE = "note"
"""The `gid` of what is drawn for a note."""
_SHADES = {False: "#7a4fb5", True: "#555555"}
"""By whether the note leaves its days out."""
_MOST_IN_KEY, _LONGEST_IN_KEY = 6, 80
_LABEL_EMS = 2.4


@dataclass(frozen=True)
class _TimeAxis:
    system: str | None
    first: float
    last: float
    place: Callable[[float], float]
    excludes: bool = True


_TIME_AXES = WeakKeyDictionary[Axes, _TimeAxis]()


def days(iso_times: pd.Series) -> pd.Series:
    """Return days since 1970, which is how Matplotlib counts dates."""
    return epoch_seconds(iso_times) / DAY_S


def takes_notes(axes: Axes, first: float, last: float, system: str | None = None) -> None:
    """Say that x runs over these days, on this file system or else on the study's own."""
    _TIME_AXES[axes] = _TimeAxis(system, first, last, lambda day: min(max(day, first), last))


def keeps_noted_days(axes: Axes) -> None:
    """Say of an axis of time that no note leaves its data out, so that none is shown as such."""
    _TIME_AXES[axes] = replace(_TIME_AXES[axes], excludes=False)


def columns_take_notes(axes: Axes, starts: pd.Series, last: float) -> None:
    """The same where x numbers columns, which start on these days."""
    _TIME_AXES[axes] = _TimeAxis(
        None, starts.min(), last, lambda day: float(np.searchsorted(starts, day)) - 0.5
    )


def time_axis(axes: Axes, first: float, last: float, margin: float = 0) -> None:
    """Make x an axis of time, for anything from seconds to years. `margin` is a share of it."""
    locator = dates.AutoDateLocator(minticks=2, maxticks=6 if is_narrow() else 9)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, None, _TICKS, None, _ROUND_TICKS, show_offset=False)
    )
    room = max(margin * (last - first), (_LEAST_DAYS - (last - first)) / 2)
    axes.set_xlim(first - room, last + room)
    axes.set_xlabel(f"Time (UTC), from {dates.num2date(first):%Y-%m-%d %H:%M}")
    takes_notes(axes, first - room, last + room)


def _labels(axes: Axes, places: list[tuple[float, int]]) -> Iterator[tuple[float, str]]:
    """Yield each label's share of the axis, and its words. Close notes have one together."""
    cell, (low, high) = axes.get_subplotspec(), axes.get_xlim()
    panel_in = 0.65 * width_in() * (len(cell.colspan) / cell.get_gridspec().ncols if cell else 1)
    room, groups = _LABEL_EMS * em_in() / panel_in, list[tuple[float, list[int]]]()
    for x, number in sorted(places):
        share = min(max((x - low) / (high - low), room / 2), 1 - room / 2)
        if groups and share - groups[-1][0] < room:
            groups[-1][1].append(number)
        else:
            groups.append((share, [number]))
    for share, numbers in groups:
        ends = dict.fromkeys(map(str, (min(numbers), max(numbers))))
        yield share, ("," if len(numbers) == 2 else "…").join(ends)


def _draw(axes: Axes, axis: _TimeAxis, marks: list[Mark]) -> None:
    limits, places = axes.get_xlim(), []
    # A tint would change what a picture's colours say, so there the band lies above it.
    bottom, top, alpha = (1.005, 1.03, 1.0) if axes.images else (0.0, 1.0, 0.16)
    for mark in marks:
        left, right = (axis.place(moment / DAY_S) for moment in (mark.start, mark.end))
        shade = _SHADES[mark.exclude]
        band = axes.axvspan(left, right, bottom, top, color=shade, alpha=alpha, lw=0.8, gid=NOTE)
        band.set(zorder=0.5, in_layout=False, clip_on=not axes.images)
        places.append(((left + right) / 2, mark.number))
    axes.set_xlim(limits)
    box = {"facecolor": "white", "edgecolor": _SHADES[False], "lw": 0.5, "pad": 1}
    for share, words in _labels(axes, places):
        label = axes.text(share, 0.98, words, transform=axes.transAxes)
        label.set(ha="center", va="top", size="x-small", color="black", bbox=box, gid=NOTE)
        label.set(in_layout=False, zorder=6)


def _key(marks: list[Mark]) -> str:
    """Those that leave something out have the first right to a place."""
    chosen = sorted(marks, key=lambda mark: not mark.exclude)[:_MOST_IN_KEY]
    lines = [f"Note {m.number}, {m.in_words(_LONGEST_IN_KEY)}" for m in marks if m in chosen]
    if more := len(marks) - len(chosen):
        lines.append(f"And {more:,} more in notes.csv.")
    return "\n".join(lines)


def add_notes(figure: Figure, marks: Sequence[Mark], own_system: str) -> None:
    """Mark the notes on every axis of time that they meet, and name them in the footer."""
    shown: dict[int, Mark] = {}
    for axes in figure.axes:
        if axis := _TIME_AXES.get(axes):
            # An axis of whole days ends where the next day begins.
            span = axis.first * DAY_S, axis.last * DAY_S - 1e-3
            met = [mark for mark in marks if mark.meets(axis.system or own_system, *span)]
            met = met if axis.excludes else [replace(mark, exclude=False) for mark in met]
            _draw(axes, axis, met)
            shown |= {mark.number: mark for mark in met}
    for footer in (text for text in figure.texts if shown and text.get_gid() == FOOTER):
        footer.set_text(f"{footer.get_text()}\n{_key([shown[n] for n in sorted(shown)])}")
