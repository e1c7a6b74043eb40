"""Each node set's bandwidth against its density."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.figures.canvas import colour
from burstlab.figures.density import MEASURES, panels


def draw(locality_samples: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    figure, found = panels("Do scattered nodes write faster?", locality_samples, instances)
    for panel in found:
        axes, x = panel.axes, panel.density.groupby(panel.sets).first()
        lower, median, upper = (
            panel.speed.groupby(panel.sets).quantile(q) for q in (0.25, 0.5, 0.75)
        )
        many = len(x) > 300
        axes.vlines(
            x, lower, upper, color=colour(4), linewidth=0.3 if many else 0.9, rasterized=many
        )
        axes.plot(x, median, "o", color=colour(0), ms=1.5 if many else 3, mew=0, rasterized=many)
        axes.set(xlabel=MEASURES[panel.measure], ylabel=panel.speed_label, ylim=(0, None))
    return figure
