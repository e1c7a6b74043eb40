"""Each probe's rate over time, with its levels and shifts."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import size_unit
from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.dates import days
from burstlab.plotting.names import shortened
from burstlab.plotting.style import RED, ink, is_narrow
from burstlab.results.rates import counts_operations, rate_of
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import SERIES

_MOST_PANELS, _MOST_IN_A_COLUMN = 12, 5


def _count_unit(rate: float) -> tuple[int, str]:
    """Return the unit that keeps the axis' numbers short."""
    return (10**6, "Mops") if rate >= 9e5 else (1000, "kops") if rate >= 5e3 else (1, "ops")


def _panel(axes: Axes, rows: pd.DataFrame, shifts: pd.DataFrame, averages: pd.DataFrame) -> None:
    rows = rows.assign(rate=rate_of(rows))
    best, is_metadata = rows.loc[rows["rate"].idxmax()], counts_operations(rows).any()
    unit_bytes, unit = (_count_unit if is_metadata else size_unit)(best["rate"])
    scale, times = 1 / unit_bytes, days(rows["start"])
    size, rates = 2 if len(rows) > 60 else 4, rows["rate"] * scale
    axes.plot(times, rates, "o", color=colour(4), ms=size, mew=0, label="Result")
    peak = best["rate"] / best["fraction_of_peak"] * scale
    year.broken_line(axes, averages, "short", peak, color=colour(0), lw=1, label="Short average")
    if len(shifts):
        starts, ends = days(shifts["start"]), days(shifts["end"])
        before, after = (rate_of(shifts, f"bytes_per_s_{when}") for when in ("before", "after"))
        levels = pd.concat([before[:1], after]) * scale
        spans = [times.min(), *ends], [*starts, times.max()]
        axes.hlines(levels, *spans, color=ink(), lw=1.3, zorder=3, label="Level")
        for place in np.flatnonzero(shifts["gradual"]):
            x = np.linspace(starts.iloc[place], ends.iloc[place])
            axes.plot(x, np.geomspace(*levels.iloc[place : place + 2]), c=ink(), lw=1.3, zorder=3)
        for start in starts[shifts["regression"]]:
            axes.axvline(start, color=RED, ls="--", lw=1.2, label="Regression")
    title = f"{shortened(best['probe'], 28)} on {shortened(best['system'], 18)}"
    axes.set_title(title, loc="left")
    label = f"Rate ({unit}/s)" if is_metadata else f"Bandwidth ({unit}/s)"
    axes.set(ylabel=label, ylim=(0, 1.08 * best["rate"] * scale))


def draw(
    observations: pd.DataFrame, changes: pd.DataFrame, moving_averages: pd.DataFrame
) -> Figure:
    results = dict(iter(year.with_results(observations).groupby(SERIES)))
    lowest = changes.groupby(SERIES)["ratio"].min().to_dict()
    most = _MOST_IN_A_COLUMN if is_narrow() else _MOST_PANELS
    shown = sorted(results, key=lambda series: lowest.get(series, float("inf")))[:most]
    figure, all_axes = year.history_figure(
        "Did any probe shift to another level?",
        observations,
        len(shown),
        f"{len(shown)} of {len(results)} probes are shown." if len(shown) < len(results) else "",
        columns=1 if len(shown) < 3 else 2,
        row_in=2.2 if len(shown) < 3 else 1.6,
    )
    for axes, key in zip(all_axes, shown, strict=True):
        _panel(axes, results[key], year.rows_of(changes, *key), year.rows_of(moving_averages, *key))
        year.date_axis(axes, *year.whole_days(observations), key[0], most=5)
    year.label_dates(*all_axes[-1 if len(shown) < 3 or is_narrow() else -2 :])
    return finish(figure)
