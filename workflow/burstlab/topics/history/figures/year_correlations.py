"""Every significant correlation within a region, by attribute."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.names import shortened
from burstlab.plotting.style import GREY
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import ATTRIBUTES


def draw(observations: pd.DataFrame, correlations: pd.DataFrame) -> Figure:
    significant = year.significant(correlations)
    names = [name for name in ATTRIBUTES if (correlations["attribute"] == name).any()]
    systems = year.systems_of(observations)
    figure, all_axes = year.history_figure(
        "Which attributes go with performance within regions?",
        observations,
        min(len(significant), 1),
        f"Significant: {len(significant):,} of {len(correlations):,} correlations.",
        row_in=0.6 + len(names) * (0.25 + 0.04 * len(systems)),
    )
    for axes in all_axes:
        for number, system in enumerate(systems):
            rows = significant[significant["system"] == system]
            offset = 0.7 * ((number + 0.5) / len(systems) - 0.5)
            diameter = 3 + (-np.log10(rows["p_value"].clip(lower=1e-50))) / 4
            axes.scatter(
                rows["r"],
                pd.Index(names).get_indexer(rows["attribute"]) + offset,
                s=diameter**2,
                edgecolors=colour(number),
                facecolors=np.where(rows["depends_on_windows"], "white", colour(number)).tolist(),
                alpha=0.8,
            )
            axes.plot([], [], "o", color=colour(number), label=f" {shortened(system, 20)}")
        axes.axvline(0, color=GREY, lw=0.8)
        axes.set_yticks(range(len(names)), [ATTRIBUTES[name].label for name in names])
        axes.set(xlim=(-1.05, 1.05), ylim=(len(names) - 0.5, -0.5))
        axes.set_xlabel("Correlation with bandwidth (Pearson's R)")
    return finish(figure)
