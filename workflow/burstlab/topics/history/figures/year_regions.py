"""Each file system's moving averages, and the divergence regions between their crossovers."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.dates import days
from burstlab.plotting.names import shortened
from burstlab.topics.history.figures import shared as year


def draw(
    observations: pd.DataFrame,
    moving_averages: pd.DataFrame,
    regions: pd.DataFrame,
    correlations: pd.DataFrame,
) -> Figure:
    systems = year.systems_of(observations)
    question = "When did performance leave its longer trend?"
    panels, row_in = len(systems), 1.6 if len(systems) > 1 else 2.2
    figure, all_axes = year.history_figure(question, observations, panels, columns=1, row_in=row_in)
    significant = year.significant(correlations).drop_duplicates(["system", "start"])
    for axes, system in zip(all_axes, systems, strict=False):
        averages, own = year.rows_of(moving_averages, system), year.rows_of(regions, system)
        rows = observations[observations["system"] == system]
        daily = rows["fraction_of_peak"].groupby(days(rows["start"]).astype(int)).mean()
        size = 2 if len(daily) > 60 else 4
        noons = daily.index + 0.5
        axes.plot(noons, daily, "o", color="#999999", ms=size, mew=0, label="Day's mean")
        for window, shade in (("short", colour(0)), ("long", colour(5))):
            label = f"{window.capitalize()} average"
            year.broken_line(axes, averages, window, color=shade, lw=1.3, label=label)
        for crossover in days(pd.concat([own["start"], own["end"]]).drop_duplicates()):
            axes.axvline(crossover, color="#bbbbbb", lw=0.5, zorder=0, label="Crossover")
        shaded = significant[significant["system"] == system]
        for start, end in zip(days(shaded["start"]), days(shaded["end"]), strict=True):
            axes.axvspan(start, end, color=colour(1), alpha=0.2, lw=0, label="Significant")
        axes.set_title(shortened(system, 60) + (": no region yet" if own.empty else ""), loc="left")
        axes.set_ylabel(year.FRACTION)
        axes.grid(axis="x", visible=False)
        year.date_axis(axes, *year.whole_days(observations), system)
    year.label_dates(*all_axes[-1:])
    return finish(figure)
