"""Each probe's fraction of peak, day by day."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.names import shortened
from burstlab.topics.history.figures import shared as year


def draw(observations: pd.DataFrame) -> Figure:
    systems = year.systems_of(observations)
    figure, all_axes = year.grid_figure("When was each probe slow?", observations, len(systems))
    for axes, system in zip(all_axes, systems, strict=True):
        rows = observations[observations["system"] == system]
        year.day_grid(axes, rows, *year.whole_days(observations))
        axes.set_title(shortened(system, 60), loc="left")
    year.label_dates(*all_axes[-1:])
    return year.with_grid_key(figure)
