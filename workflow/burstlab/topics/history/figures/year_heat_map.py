"""Each probe's fraction of peak, day by day."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.names import shortened
from burstlab.topics.history.figures import shared as year


def draw(observations: pd.DataFrame) -> Figure:
    systems = year.systems_of(observations)
    figure, all_axes = year.new_history_figure(
        "When was each probe slow?",
        observations,
        len(systems),
        year.GRID_KEY,
        columns=1,
        row_in=year.grid_height_in(observations),
    )
    if all_axes:
        span = year.whole_days(observations)
        for axes, system in zip(all_axes, systems, strict=True):
            image = year.day_grid(axes, observations[observations["system"] == system], *span)
            axes.set_title(shortened(system, 60), loc="left")
        all_axes[-1].set_xlabel(year.date_label(*span))
        year.grid_key(figure, image)
    return figure
