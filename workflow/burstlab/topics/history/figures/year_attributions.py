"""How often each attribute was at its worst at an anomaly, against chance."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import ATTRIBUTES


def draw(observations: pd.DataFrame, attributions: pd.DataFrame) -> Figure:
    rows = attributions[attributions["attribute"].isin(list(ATTRIBUTES))]
    figure, all_axes = year.new_history_figure(
        "What else was at its worst when a probe was?",
        observations,
        min(len(rows), 1),
        row_in=0.4 + 0.3 * len(rows),
    )
    for axes in all_axes:
        places = range(len(rows))
        colours = [colour(4) if it else "#c8c8c8" for it in rows["significant"]]
        axes.barh(places, 100 * rows["rate"], 0.65, color=colours)
        chance = 100 * rows["by_chance"] / rows["tests"]
        axes.plot(chance, places, "D", color="black", ms=4, label="By chance")
        labels = [
            f"{ATTRIBUTES[it.attribute].label}: {it.flagged} of {it.tests}"
            for it in rows.itertuples()
        ]
        axes.set_yticks(places, labels)
        axes.set(xlabel="Anomalies at which it was flagged (%)", ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlim(left=0)
        axes.grid(axis="y", visible=False)
    return finish(figure)
