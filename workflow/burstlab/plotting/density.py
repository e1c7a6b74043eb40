"""What the locality figures share: a panel for each burst size and measure of density."""

from itertools import product

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import EAB_LABEL, aggregate
from burstlab.plotting.canvas import colour, new_figure, starts_a_row

MEASURES = {"distance": "Mean distance (hops)", "routers": "I/O routers in use"}
_MOST_SIZES = 3

Panel = tuple[Axes, str, str, pd.DataFrame]
"""The axes, the measure of density, the label of `speed`, and samples with that column."""


def density_panels(
    question: str, samples: pd.DataFrame, instances: pd.DataFrame
) -> tuple[Figure, list[Panel]]:
    measures = [measure for measure in MEASURES if samples[measure].notna().any()]
    sizes = sorted(samples["burst_bytes"].value_counts().index[:_MOST_SIZES])
    shown = samples[samples["burst_bytes"].isin(sizes)]
    keys = shown[["job", "burst_bytes", "pairs"]].astype({"burst_bytes": int, "pairs": int})
    used = instances.merge(keys.drop_duplicates(), on=["job", "burst_bytes"])
    used = used[used["counted"].astype(bool) & (used["clients"] >= 0.9 * used["pairs"])]
    grid = list(product(measures, sizes))
    figure, all_axes = new_figure(question, used, len(grid), columns=len(sizes), row_in=2.5)
    panels = []
    for axes, (measure, size) in zip(all_axes, grid, strict=False):
        rows = shown[shown["burst_bytes"] == size].dropna(subset=measure)
        axes.set_title(f"{format_size(size)} bursts, {rows['set'].nunique():,} sets")
        if rows["eab"].notna().all():
            panels.append((axes, measure, EAB_LABEL, rows.assign(speed=100 * rows["eab"])))
        else:
            rates = aggregate(rows)
            panels.append((axes, measure, rates.label, rows.assign(speed=rates.values)))
    return figure, panels


def scatter(question: str, samples: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    """A dot for each node set, with a line between its quartiles."""
    figure, panels = density_panels(question, samples, instances)
    for axes, measure, speed_label, rows in panels:
        sets = rows.groupby("set")
        x = sets[measure].first()
        lower, median, upper = (sets["speed"].quantile(q) for q in (0.25, 0.5, 0.75))
        many = len(x) > 300
        axes.vlines(x, lower, upper, color=colour(0), alpha=0.5, lw=0.3 if many else 0.9)
        axes.plot(x, median, "o", color=colour(0), ms=1.5 if many else 3, mew=0, rasterized=many)
        axes.set(xlabel=MEASURES[measure], ylim=(0, None))
        axes.locator_params("x", integer=measure == "routers")
        if speed_label != EAB_LABEL or starts_a_row(axes):  # Units may differ between panels.
            axes.set_ylabel(speed_label)
    return figure
