"""What the figures of a history share: the footer, an axis of dates, and the grid of days."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import counted, some_of
from burstlab.plotting.canvas import new_figure
from burstlab.plotting.dates import days, takes_notes
from burstlab.plotting.names import shortened
from burstlab.plotting.scales import name_places
from burstlab.plotting.style import is_narrow
from burstlab.results.rates import rate_of
from burstlab.topics.history.format import POOLED

FRACTION = "Speed (fraction of the probe's peak)"
MOST_SYSTEMS = 8
_MOST_LABELS = 24


def with_results(observations: pd.DataFrame) -> pd.DataFrame:
    return observations[rate_of(observations).notna()]


def systems_of(observations: pd.DataFrame) -> list[str]:
    """List the file systems to draw: those with the most results, if there are too many."""
    counts = with_results(observations)["system"].value_counts()
    return sorted(counts.index[:MOST_SYSTEMS])


def history_figure(
    question: str, observations: pd.DataFrame, panels: int, remark: str = "", **layout: Any
) -> tuple[Figure, list[Axes]]:
    results = with_results(observations)
    systems = sorted(results["system"].unique())
    footer = (
        f"{counted(len(results), 'observation')} on {some_of(systems)}. Dates are UTC. {remark}"
    )
    if len(systems) > MOST_SYSTEMS:
        footer += f" At most {MOST_SYSTEMS} file systems get panels."
    return new_figure(question, results, panels, footer=footer, **layout)


def rows_of(table: pd.DataFrame, system: str, probe: str = POOLED) -> pd.DataFrame:
    return table[(table["system"] == system) & (table["probe"] == probe)]


def significant(correlations: pd.DataFrame) -> pd.DataFrame:
    return correlations[correlations["significant"].astype(bool)]


def whole_days(observations: pd.DataFrame) -> tuple[int, int]:
    """Return the first day, and the one after the last."""
    times = days(observations["start"].agg(["min", "max"]))
    return int(times.iloc[0]), int(times.iloc[1]) + 1


def date_axis(axes: Axes, first: float, last: float, system: str, most: int = 9) -> None:
    most = min(most, 6) if is_narrow() else most
    few = last - first <= most
    locator = dates.DayLocator() if few else dates.AutoDateLocator(minticks=2, maxticks=most)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
    if last - first < 60:
        axes.xaxis.set_major_formatter(dates.DateFormatter("%d %b"))
    axes.set_xlim(first, last)
    takes_notes(axes, first, last, system)


def label_dates(*all_axes: Axes) -> None:
    """Label these axes of dates with their years."""
    for axes in all_axes:
        first, last = axes.get_xlim()
        years = dict.fromkeys(str(dates.num2date(day).year) for day in (first, last - 1e-3))
        axes.set_xlabel(f"Date ({' to '.join(years)})")


def broken_line(
    axes: Axes, rows: pd.DataFrame, column: str, scale: float = 1, **style: Any
) -> None:
    """Draw a line that breaks at days without observations."""
    x, y = days(rows["start"]).to_numpy(), rows[column].to_numpy(float) * scale
    steps = np.diff(np.floor(x))
    usual = np.median(steps) if len(steps) else 0
    # Over months, a break at every missing day would turn the line into dashes.
    gaps = np.flatnonzero(steps > usual * (1.5 if len(x) < 60 else 3)) + 1
    axes.plot(np.insert(x, gaps, np.nan), np.insert(y, gaps, np.nan), **style)


def day_grid(axes: Axes, rows: pd.DataFrame, first: int, last: int) -> None:
    """Draw a row for each probe and a column for each day, grey without a result."""
    day = days(rows["start"]).astype(int)
    cells = rows["fraction_of_peak"].groupby([rows["probe"], day]).mean().unstack()
    cells = cells.reindex(columns=range(first, last))
    axes.imshow(
        cells.to_numpy(float),
        cmap=colormaps["viridis"].with_extremes(bad="#d4d4d4"),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(first, last, len(cells) - 0.5, -0.5),
    )
    failed = rate_of(rows).isna()
    places = cells.index.get_indexer(rows["probe"][failed])
    size = 5 if last - first < 60 else 2
    axes.plot(day[failed] + 0.5, places, "x", color="#a33500", ms=size, mew=size / 4)
    name_places(axes.yaxis, list(cells.index))
    step = -(-len(cells) // _MOST_LABELS)
    axes.set_yticks(range(0, len(cells), step), [shortened(name) for name in cells.index[::step]])
    axes.grid(visible=False)
    date_axis(axes, first, last, rows["system"].iloc[0])


def grid_height_in(observations: pd.DataFrame) -> float:
    probes = observations.groupby("system")["probe"].nunique().max() if len(observations) else 0
    return max(0.6 + 0.15 * min(int(probes), _MOST_LABELS), 1.4)


def grid_figure(
    question: str, observations: pd.DataFrame, panels: int, extra_in: float = 0
) -> tuple[Figure, list[Axes]]:
    key = "Grey is a day without a result, and a cross a probe that failed or was missed."
    row_in = extra_in + grid_height_in(observations)
    return history_figure(question, observations, panels, key, columns=1, row_in=row_in)


def with_grid_key(figure: Figure) -> Figure:
    if all_axes := figure.axes:
        image = all_axes[-1].images[0]
        figure.colorbar(image, ax=all_axes, label=FRACTION, aspect=20 + 8 * len(all_axes))
    return figure
