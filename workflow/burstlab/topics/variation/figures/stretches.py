"""The lengths of low and of normal stretches."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import log_x, rising_steps
from burstlab.plotting.canvas import LINES, colour, finish, new_figure
from burstlab.plotting.selection import counted_in


def draw(
    stretch_lengths: pd.DataFrame, persistence: pd.DataFrame, instances: pd.DataFrame
) -> Figure:
    states = list(stretch_lengths.groupby("state"))
    sweep = counted_in(instances, "time_series")
    figure, all_axes = new_figure("How long does a target stay low?", sweep, len(states), True)
    totals = persistence.groupby("state")[["stretches", "censored"]].sum()
    for axes, (state, rows) in zip(all_axes, states, strict=False):
        for number, (quantile, curve) in enumerate(rows.groupby("quantile")):
            seconds = np.maximum(curve["seconds"], 0.1)
            style = {"color": colour(number), "linestyle": LINES[number]}
            rising_steps(axes, seconds, curve["ended"], label=f"{100 * quantile:g}", **style)
        log_x(axes, np.maximum(stretch_lengths["seconds"], 0.1))
        count, censored = totals.loc[state]
        title = f"{state.capitalize()} ({count:,} stretches, {censored:,} censored)"
        axes.set(title=title, xlabel="Length of the stretch (s)", ylim=(0, 102))
    return finish(
        figure, "Low is below this percentile of all samples", "Stretches that had ended (%)"
    )
