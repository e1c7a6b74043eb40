"""How often each attribute was at its worst at an anomaly, against chance."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.style import ink
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import ATTRIBUTES


def draw(observations: pd.DataFrame, attributions: pd.DataFrame) -> Figure:
    rows = attributions[attributions["attribute"].isin(list(ATTRIBUTES))]
    question, height_in = "What else was at its worst when a probe was?", 0.4 + 0.33 * len(rows)
    panels = min(len(rows), 1)
    figure, all_axes = year.history_figure(question, observations, panels, row_in=height_in)
    for axes in all_axes:
        places = range(len(rows))
        colours = [colour(4) if significant else "#c8c8c8" for significant in rows["significant"]]
        axes.barh(places, 100 * rows["rate"], 0.65, color=colours)
        chance = 100 * rows["by_chance"] / rows["tests"]
        axes.plot(chance, places, "D", color=ink(), ms=4, label="By chance")
        names = [ATTRIBUTES[name].label for name in rows["attribute"]]
        labels = list(map("{}: {} of {}".format, names, rows["flagged"], rows["tests"]))
        axes.set_yticks(places, labels)
        axes.set(xlabel="Anomalies at which it was flagged (%)", ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlim(left=0)
        axes.grid(axis="y", visible=False)
    return finish(figure)
