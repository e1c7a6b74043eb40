"""The LEB of each target while its server is loaded."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.plotting.selection import counted_in

_SUMMARIES = {"max": (2, "^"), "median": (0, "o"), "mean": (1, "s"), "min": (5, "v")}


def draw(server_scores: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "server_saturation").query("direction == 'write'")
    sweep = sweep[(sweep["targets"] > 1) & (sweep["writers"] % sweep["targets"] == 0)]
    question = "Do the targets of a loaded server get equal shares?"
    figure, all_axes = new_figure(question, sweep, min(len(server_scores), 1))
    for axes in all_axes:
        rows = by_name(server_scores, "target")
        size = 4.5 if len(rows) <= 24 else 2.5 if len(rows) <= 400 else 1.5
        for summary, (number, marker) in _SUMMARIES.items():
            values, label = rows[f"leb_{summary}"].to_numpy(float), summary.capitalize()
            axes.plot(values, marker, label=label, color=colour(number), ms=size, mew=0)
        name_ticks(axes.xaxis, list(rows["target"]))
        axes.set(xlabel=f"{len(rows):,} targets", ylabel="Share of the fastest pair (LEB)")
        axes.set(xlim=(-0.5, len(rows) - 0.5), ylim=(0, 1.04))
    return finish(figure)
