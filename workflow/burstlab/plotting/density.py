"""What the locality figures share: a panel for each burst size and measure of density."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.canvas import colour, new_figure

MEASURES = {"distance": "Mean distance (hops)", "routers": "I/O routers in use"}
_MOST_SIZES = 3


@dataclass(frozen=True)
class Panel:
    axes: Axes
    measure: str
    density: pd.Series
    speed: pd.Series
    speed_label: str
    sets: pd.Series


def panels(
    question: str, samples: pd.DataFrame, instances: pd.DataFrame
) -> tuple[Figure, list[Panel]]:
    measures = [it for it in MEASURES if samples[it].notna().any()]
    sizes = sorted(samples["burst_bytes"].value_counts().index[:_MOST_SIZES])
    shown = samples[samples["burst_bytes"].isin(sizes)]
    keys = shown[["job", "burst_bytes", "pairs"]].drop_duplicates()
    used = instances.merge(
        keys.astype({"burst_bytes": int, "pairs": int}), on=["job", "burst_bytes"]
    )
    used = used[used["counted"].astype(bool) & (used["clients"] >= 0.9 * used["pairs"])]
    figure, all_axes = new_figure(
        question, used, len(measures) * len(sizes), columns=len(sizes), row_in=2.5
    )

    def each() -> Iterator[Panel]:
        for place, axes in enumerate(all_axes):
            measure, size = measures[place // len(sizes)], sizes[place % len(sizes)]
            rows = shown[shown["burst_bytes"] == size].dropna(subset=measure)
            label, speed = "EAB", rows["eab"]
            if speed.isna().any():
                label, speed = RATE_LABEL, in_mib(rows)
            axes.set_title(f"{format_size(size)} bursts, {rows['set'].nunique():,} sets")
            yield Panel(axes, measure, rows[measure], speed, label, rows["set"])

    return figure, list(each())


def scatter(question: str, samples: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    """A dot for each node set, with a line between its quartiles."""
    figure, found = panels(question, samples, instances)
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
