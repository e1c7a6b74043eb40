"""Axes of time."""

import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S
from burstlab.plotting.style import is_narrow

_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TICKS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
_LEAST_DAYS = 10 / DAY_S
"""With less, the ticks would need fractions of a second."""


def days(iso_times: pd.Series) -> pd.Series:
    """Return days since 1970, which is how Matplotlib counts dates."""
    return epoch_seconds(iso_times) / DAY_S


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
