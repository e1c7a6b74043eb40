"""The heat map around the worst day, and around the largest fall."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.dates import days
from burstlab.plotting.names import shortened
from burstlab.topics.history.figures import shared as year

_REACH_DAYS = 14


def _moments(
    observations: pd.DataFrame, changes: pd.DataFrame
) -> Iterator[tuple[str, list[str], str]]:
    """Yield the file system, the first and last date, and the title of each excerpt."""
    rows = observations.dropna(subset="fraction_of_peak")
    if rows.empty:
        return
    usual = rows.groupby(["system", "probe"])["fraction_of_peak"].transform("median")
    day = [rows["system"], rows["start"].str[:10]]
    # A day on which only one probe ran says little about the whole file system.
    probes = rows.groupby(day)["probe"].nunique()
    broad = probes >= probes.groupby("system").transform("max") / 2
    system, date = (rows["fraction_of_peak"] / usual).groupby(day).median()[broad].idxmin()
    yield system, [date, date], f"The worst day: {date} on {shortened(system)}"
    for fall in changes[changes["regression"].astype(bool)].sort_values("ratio")[:1].itertuples():
        where = f"{shortened(fall.probe)} on {shortened(fall.system, 20)}"
        title = f"The largest fall: {fall.start[:10]}, {where}"
        yield fall.system, [fall.earliest, fall.start], title


def draw(observations: pd.DataFrame, changes: pd.DataFrame) -> Figure:
    first, last = year.whole_days(observations) if len(observations) else (0, 0)
    # A short history is large enough in the heat map itself.
    moments = list(_moments(observations, changes)) if last - first > 4 * _REACH_DAYS else []
    question = "What do a bad day and a lasting fall look like?"
    figure, all_axes = year.grid_figure(question, observations, len(moments), 0.3)
    for axes, (system, dates, title) in zip(all_axes, moments, strict=False):
        begin, end = days(pd.Series(dates)).astype(int)
        span = max(begin - _REACH_DAYS, first), min(end + _REACH_DAYS + 1, last)
        year.day_grid(axes, observations[observations["system"] == system], *span)
        axes.set_title(title, loc="left")
    year.label_dates(*all_axes)
    return year.with_grid_key(figure)
