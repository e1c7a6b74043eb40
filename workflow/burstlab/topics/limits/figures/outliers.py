"""The share of low outliers by client count."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import counted_in


def draw(outliers: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "target_saturation")
    question = "Do slow outliers fade as clients are added?"
    figure, all_axes = new_figure(question, sweep[sweep["direction"] == "write"])
    for axes in all_axes:
        places = range(len(outliers))
        low, high = 100 * outliers["share_low"], 100 * outliers["share_high"]
        axes.vlines(places, low, high, color=colour(0))
        axes.plot(places, 100 * outliers["share"], "o", color=colour(0), clip_on=False)
        labels = [f"{r.clients}\n({r.low_outliers}/{r.instances})" for r in outliers.itertuples()]
        axes.set_xticks(places, labels)
        axes.grid(axis="x", visible=False)
        axes.set(xlabel="Clients (outliers/instances)", ylabel="Low outliers (% of instances)")
        axes.set(xlim=(-0.6, len(outliers) - 0.4), ylim=(0, None))
    return finish(figure)
