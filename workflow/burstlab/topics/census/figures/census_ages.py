"""The distributions of the time since files were read and written."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from burstlab.base.units import DAY_S
from burstlab.plotting.canvas import LINES, colour, finish
from burstlab.topics.census.figures.shared import BY, by_upper_end, census_figure, cumulative
from burstlab.topics.census.tally import ACCESS, MODIFICATION

_AGES = {ACCESS: "Days since the last access", MODIFICATION: "Days since the last modification"}


def draw(census_histograms: pd.DataFrame, censuses: pd.DataFrame) -> Figure:
    every = census_histograms
    ages = every[every["measure"].isin(list(_AGES)) & (every["directory"] == "all")]
    figure, each = census_figure("How old is the data?", censuses, ages, 2, share_y=True)
    for rows, panels in each:
        oldest = max(rows["high"].astype(float).max() / DAY_S, 4)
        for axes, (measure, name) in zip(panels, _AGES.items(), strict=True):
            for number, (column, label) in enumerate(BY.items()):
                amounts = by_upper_end(rows[rows["measure"] == measure], column, DAY_S)
                amounts = amounts.add(pd.Series(0.0, [1.0, oldest]), fill_value=0)
                cumulative(axes, amounts, color=colour(number), ls=LINES[number], label=label)
            axes.xaxis.set_major_locator(LogLocator(2 if oldest < 200 else 4, numticks=7))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda days, _: f"{days:,.0f}"))
            axes.minorticks_off()
            axes.set_xlabel(name)
    return finish(figure, shared_y_label="Share that is younger (%)")
