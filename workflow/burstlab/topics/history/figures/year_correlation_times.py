"""When each attribute went with performance, and which way."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import finish
from burstlab.plotting.dates import days
from burstlab.plotting.names import shortened
from burstlab.plotting.style import BLUE, RED, ink
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import ATTRIBUTES

_BAND = 0.3
"""The height of an attribute's row, below the axis's zero."""


def draw(
    observations: pd.DataFrame, correlations: pd.DataFrame, moving_averages: pd.DataFrame
) -> Figure:
    significant = year.significant(correlations)
    systems = [name for name in year.systems_of(observations) if name in set(significant["system"])]
    question = "Do the associations change over time?"
    layout = {"columns": 1, "row_in": 1.2 + 0.19 * significant["attribute"].nunique()}
    figure, all_axes = year.history_figure(question, observations, len(systems), **layout)
    for axes, system in zip(all_axes, systems, strict=False):
        own = significant[significant["system"] == system]
        averages = year.rows_of(moving_averages, system)
        year.broken_line(axes, averages, "short", color=ink(), lw=1, label="Short average")
        names = [name for name in ATTRIBUTES if (own["attribute"] == name).any()]
        heights = {name: -_BAND * (number + 1) for number, name in enumerate(names)}
        for positive, rows in own.groupby(own["r"] > 0):
            places, starts = rows["attribute"].map(heights), days(rows["start"])
            lengths = days(rows["end"]) - starts
            shade, label = (BLUE, "Positive") if positive else (RED, "Negative")
            axes.barh(places, lengths, 0.8 * _BAND, starts, color=shade, label=label)
        labels = ["Fraction of peak: 1", "0.5", "0", *(ATTRIBUTES[name].label for name in names)]
        axes.set_yticks([1, 0.5, 0, *heights.values()], labels)
        axes.set_ylim(-_BAND * (len(names) + 0.6), 1.02)
        axes.set_title(shortened(system, 50), loc="left")
        year.date_axis(axes, *year.whole_days(observations), system)
    year.label_dates(*all_axes[-1:])
    return finish(figure)
