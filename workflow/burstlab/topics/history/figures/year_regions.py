"""Each file system's moving averages, and the divergence regions between their crossovers."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.names import shortened
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import POOLED


def draw(
    observations: pd.DataFrame,
    moving_averages: pd.DataFrame,
    regions: pd.DataFrame,
    correlations: pd.DataFrame,
) -> Figure:
    systems = year.systems_of(observations)
    figure, all_axes = year.new_history_figure(
        "When did performance leave its longer trend?",
        observations,
        len(systems),
        columns=1,
        row_in=1.5 if len(systems) > 1 else 2.2,
    )
    for axes, system in zip(all_axes, systems, strict=False):
        averages, own = (
            it[(it["system"] == system) & (it["probe"] == POOLED)]
            for it in (moving_averages, regions)
        )
        rows = observations[observations["system"] == system]
        daily = rows["fraction_of_peak"].groupby(year.days(rows["start"]).astype(int)).mean()
        size = 2 if len(daily) > 60 else 4
        axes.plot(
            daily.index + 0.5, daily, "o", color="#999999", ms=size, mew=0, label="Day's mean"
        )
        for number, window in enumerate(("short", "long")):
            year.broken_line(
                axes,
                averages,
                window,
                color=colour(5 * number),
                lw=1.3,
                label=f"{window.capitalize()} average",
            )
        for crossover in year.days(pd.concat([own["start"], own["end"]]).drop_duplicates()):
            axes.axvline(crossover, color="#bbbbbb", lw=0.5, zorder=0, label="Crossover")
        found = correlations[
            (correlations["system"] == system) & correlations["significant"].astype(bool)
        ]
        found = found.drop_duplicates("start")
        for start, end in zip(year.days(found["start"]), year.days(found["end"]), strict=True):
            axes.axvspan(start, end, color=colour(1), alpha=0.2, lw=0, label="Significant")
        axes.set_title(shortened(system, 60) + ": no region yet" * own.empty, loc="left")
        axes.set_ylabel(year.FRACTION)
        axes.grid(axis="x", visible=False)
        year.date_axis(axes, *year.whole_days(observations))
    for axes in all_axes[-1:]:
        axes.set_xlabel(year.date_label(*axes.get_xlim()))
    return finish(figure)
