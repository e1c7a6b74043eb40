"""The spread of each probe's fraction of peak."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour
from burstlab.plotting.names import shortened
from burstlab.plotting.scales import name_places
from burstlab.plotting.style import ink
from burstlab.topics.history.figures import shared as year

_MOST_PROBES = 24


def draw(observations: pd.DataFrame) -> Figure:
    results, systems = year.with_results(observations), year.systems_of(observations)
    question = "How far below its peak does each probe run?"
    layout = {"columns": min(len(systems), 2), "row_in": 0.4 + year.grid_height_in(results)}
    figure, all_axes = year.history_figure(question, observations, len(systems), "", **layout)
    for axes, system in zip(all_axes, systems, strict=False):
        rows = results[results["system"] == system]
        counts = rows["probe"].value_counts()
        probes = sorted(counts.index[:_MOST_PROBES])
        axes.boxplot(
            [rows.loc[rows["probe"] == probe, "fraction_of_peak"] for probe in probes],
            tick_labels=[shortened(probe) for probe in probes],
            orientation="horizontal",
            whis=(5, 95),
            widths=0.6,
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": colour(4), "linewidth": 0.7},
            medianprops={"color": ink()},
        )
        name_places(axes.yaxis, ["", *probes])  # The first box is at 1.
        some = f", {len(probes)} of {len(counts)} probes" if len(probes) < len(counts) else ""
        axes.set_title(shortened(system) + some, loc="left")
        axes.set(xlim=(0, 1.02), xlabel=year.FRACTION)
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
    return figure
