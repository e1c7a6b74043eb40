"""Grouped box plots of a sweep."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import aggregate
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import kinds
from burstlab.plotting.style import ink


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


def _draw_series(
    axes: Axes, groups: Mapping[float, pd.Series], half: float, shade: str, label: str | None
) -> None:
    """Draw a box at each place. `Axes.boxplot` takes seven artists for each, and is slow."""
    boxes, medians, whiskers, fliers = [], [], [], []
    for x, values in groups.items():
        (box,) = boxplot_stats(values.to_numpy(float))
        left, right = x - half, x + half
        boxes.append([(left, box["q1"]), (right, box["q1"]), (right, box["q3"]), (left, box["q3"])])
        medians.append([(left, box["med"]), (right, box["med"])])
        for start, end in ((box["q1"], box["whislo"]), (box["q3"], box["whishi"])):
            whiskers += [[(x, start), (x, end)], [(x - half / 2, end), (x + half / 2, end)]]
        fliers += [(x, value) for value in box["fliers"]]
    face = to_rgba(shade, 0.45)
    axes.add_collection(PolyCollection(boxes, facecolors=face, edgecolors=shade, label=label))
    axes.add_collection(LineCollection(whiskers, colors=shade, linewidths=0.9))
    axes.add_collection(LineCollection(medians, colors=ink(), linewidths=0.9))
    if fliers:
        axes.plot(*zip(*fliers, strict=True), ".", color=shade, ms=2.5)


def draw_boxes(
    axes: Axes, x: pd.Series, y: pd.Series, series: pd.Series, legend: Mapping[Any, str | None]
) -> None:
    """Draw a group of boxes for each x. A series has its place, colour and label from `legend`.

    `y` is aligned with `x` by its index, and may have further rows.
    """
    ticks, width = labels_of(x), min(0.8 / len(legend), 0.4)
    places = x.map(list(ticks).index)
    for number, values in y[x.index].dropna().groupby(series.map(list(legend).index)):
        groups = dict(iter(values.groupby(places + (number - (len(legend) - 1) / 2) * width)))
        _draw_series(axes, groups, 0.425 * width, colour(number), list(legend.values())[number])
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
    decorate: Callable[[Axes, str, int], None] = lambda axes, direction, unit_bytes: None,
) -> Figure:
    """Aggregate bandwidth over the column `x`, with a box for each value of `series`."""
    panels = kinds(sweep)
    figure, all_axes = new_figure(question, sweep, len(panels))
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        rates = aggregate(rows)
        draw_boxes(axes, rows[x], rates.values, rows[series], labels_of(sweep[series]))
        decorate(axes, rows["direction"].iloc[0], rates.unit_bytes)
        axes.set(title=title, xlabel=x_label, ylabel=rates.label, ylim=(0, None))
    return finish(figure, legend_title)
