"""Grouped box plots of a sweep."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import kinds


def stripe_counts(instances: pd.DataFrame) -> pd.Series:
    """Each instance's stripe count, or 0 for the site's default layout."""
    return instances["stripe_count"].mask(instances["default_layout"], 0)


def labels_of(column: pd.Series) -> dict[Any, str]:
    """A column's values in order, each as a tick or a legend shows it."""
    values = sorted(column.unique())
    if column.name == "stripe_count":
        return {count: str(count or "default") for count in values}
    show = format_size if str(column.name).endswith("_bytes") else str
    return {value: show(value) for value in values}


def draw_boxes(
    axes: Axes, x: pd.Series, y: pd.Series, series: pd.Series, legend: Mapping[Any, str | None]
) -> None:
    """Draw a group of boxes for each x. A series has its place, colour and label from `legend`."""
    ticks, width = labels_of(x), min(0.8 / len(legend), 0.4)
    for (number, value), values in y.dropna().groupby([series.map(list(legend).index), x]):
        ink = colour(number)
        axes.boxplot(
            values.to_numpy(float),
            positions=[list(ticks).index(value) + (number - (len(legend) - 1) / 2) * width],
            widths=0.85 * width,
            patch_artist=True,
            manage_ticks=False,
            label=list(legend.values())[number],
            boxprops={"facecolor": to_rgba(ink, 0.45), "edgecolor": ink},
            medianprops={"color": "black"},
            whiskerprops={"color": ink},
            capprops={"color": ink},
            flierprops={"marker": ".", "markersize": 3, "mec": ink, "mfc": ink},
        )
    # Long labels go on two lines, so that they do not run into each other.
    labels = [label.replace(" ", "\n") if len(ticks) > 4 else label for label in ticks.values()]
    axes.set_xticks(range(len(ticks)), labels)
    axes.set_xlim(-0.6, len(ticks) - 0.4)
    axes.grid(axis="x", visible=False)
    axes.update_datalim([(0, 0)])
    axes.autoscale(axis="y")
    axes.set_ylim(bottom=0, auto=None)


def sweep_figure(
    question: str,
    sweep: pd.DataFrame,
    x_label: str,
    legend_title: str,
    x: str = "writers",
    series: str = "size_bytes",
    decorate: Callable[[Axes, str], None] = lambda axes, direction: None,
) -> Figure:
    """Aggregate bandwidth over the column `x`, with a box for each value of `series`."""
    panels = kinds(sweep)
    figure, all_axes = new_figure(question, sweep, len(panels))
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        decorate(axes, rows["direction"].iloc[0])
        draw_boxes(axes, rows[x], in_mib(rows), rows[series], labels_of(sweep[series]))
        axes.set(title=title, xlabel=x_label, ylabel=RATE_LABEL)
    return finish(figure, legend_title)
