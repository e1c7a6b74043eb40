"""The hops between the clients of low outliers, and of the other instances."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from burstlab.plotting.canvas import LINES, colour, finish, new_figure
from burstlab.plotting.selection import counted_in

_CURVES = {"outliers_within": "Low outliers", "others_within": "Others"}


def draw(outlier_distances: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "target_saturation").query("direction == 'write' and clients > 1")
    panels = list(outlier_distances.groupby("clients"))
    question = "Were the clients of slow outliers close together?"
    figure, all_axes = new_figure(question, sweep, len(panels), True, row_in=2.2)
    for axes, (clients, rows) in zip(all_axes, panels, strict=True):
        end = outlier_distances["hops"].max() + 1
        for number, (column, label) in enumerate(_CURVES.items()):
            if rows[column].notna().all():
                steps = [0, *rows["hops"], end], [0, *100 * rows[column], 100]
                axes.step(*steps, LINES[number], where="post", color=colour(number), label=label)
        low, others = rows["low_outliers"].sum(), rows["others"].sum()
        axes.set(title=f"{clients} clients\n{low:,} low of {low + others:,}", ylim=(-2, 102))
        axes.set_xlabel("Distance of the furthest two clients (hops)")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return finish(figure, "Instances", "Share at or below (%)")
