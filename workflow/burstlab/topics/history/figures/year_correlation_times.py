"""When each attribute went with performance, and which way."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.names import shortened
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import ATTRIBUTES, POOLED

_BAND = 0.3
"""The height of an attribute's row, below the axis's zero."""


def draw(
    observations: pd.DataFrame, correlations: pd.DataFrame, moving_averages: pd.DataFrame
) -> Figure:
    found = correlations[correlations["significant"].astype(bool)]
    systems = [it for it in year.systems_of(observations) if (found["system"] == it).any()]
    figure, all_axes = year.new_history_figure(
        "Do the associations change over time?",
        observations,
        len(systems),
        columns=1,
        row_in=1.1 + 0.15 * found["attribute"].nunique(),
    )
    for axes, system in zip(all_axes, systems, strict=False):
        own = found[found["system"] == system]
        averages = moving_averages[
            (moving_averages["system"] == system) & (moving_averages["probe"] == POOLED)
        ]
        year.broken_line(axes, averages, "short", color="black", lw=1, label="Short average")
        names = [name for name in ATTRIBUTES if (own["attribute"] == name).any()]
        heights = {name: -_BAND * (number + 1) for number, name in enumerate(names)}
        for positive, rows in own.groupby(own["r"] > 0):
            starts = year.days(rows["start"])
            axes.barh(
                rows["attribute"].map(heights),
                year.days(rows["end"]) - starts,
                0.8 * _BAND,
                starts,
                color=colour(0 if positive else 5),
                label="Positive" if positive else "Negative",
            )
        labels = [f"{year.FRACTION}: 1", "0.5", "0", *(ATTRIBUTES[name].label for name in names)]
        axes.set_yticks([1, 0.5, 0, *heights.values()], labels)
        axes.set_ylim(-_BAND * (len(names) + 0.6), 1.02)
        axes.set_title(shortened(system, 50), loc="left")
        year.date_axis(axes, *year.whole_days(observations))
    for axes in all_axes[-1:]:
        axes.set_xlabel(year.date_label(*axes.get_xlim()))
    return finish(figure)
