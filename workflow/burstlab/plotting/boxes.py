"""Grouped box plots of a sweep."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import kinds

Namer = Callable[[Any], str]


def stripe_counts(instances: pd.DataFrame) -> pd.Series:
    """With 0 for the site's default layout."""
    return instances["stripe_count"].mask(instances["default_layout"], 0)


def name_stripe_count(count: int) -> str:
    return str(count or "default")


def draw_boxes(
    axes: Axes,
    x: pd.Series,
    y: pd.Series,
    series: pd.Series,
    all_series: Sequence[Any],
    name_x: Namer = str,
    name_series: Namer | None = None,
) -> None:
    """A group of boxes for each x. A series has its place and colour from `all_series`."""
    positions = {value: place for place, value in enumerate(sorted(x.unique()))}
    width = min(0.8 / len(all_series), 0.4)
    for (number, value), values in y.dropna().groupby([series.map(list(all_series).index), x]):
        name = all_series[number]
        ink = colour(number)
        axes.boxplot(
            values.to_numpy(float),
            positions=[positions[value] + (number - (len(all_series) - 1) / 2) * width],
            widths=0.85 * width,
            patch_artist=True,
            manage_ticks=False,
            label=name_series(name) if name_series else None,
            boxprops={"facecolor": to_rgba(ink, 0.45), "edgecolor": ink},
            medianprops={"color": "black"},
            whiskerprops={"color": ink},
            capprops={"color": ink},
            flierprops={"marker": ".", "markersize": 3, "mec": ink, "mfc": ink},
        )
    labels = [name_x(value) for value in positions]
    # Long labels go on two lines, so that they do not run into each other.
    if len(labels) > 4:
        labels = [label.replace(" ", "\n") for label in labels]
    axes.set_xticks(list(positions.values()), labels)
    axes.set_xlim(-0.6, len(positions) - 0.4)
    axes.grid(axis="x", visible=False)
    axes.update_datalim([(0, 0)])
    axes.autoscale(axis="y")
    axes.set_ylim(bottom=0, auto=None)


def sweep_figure(
    question: str,
    sweep: pd.DataFrame,
    x_label: str,
    size_title: str,
    decorate: Callable[[Axes, str], None] = lambda axes, direction: None,
) -> Figure:
    """Aggregate bandwidth over the number of writers, with a series for each size."""
    panels = list(kinds(sweep))
    figure, all_axes = new_figure(question, sweep, len(panels))
    sizes = sorted(sweep["size_bytes"].unique())
    for axes, kind in zip(all_axes, panels, strict=True):
        rows = kind.rows
        decorate(axes, kind.direction)
        draw_boxes(axes, rows["writers"], in_mib(rows), rows["size_bytes"], sizes, str, format_size)
        axes.set(title=kind.label, xlabel=x_label, ylabel=RATE_LABEL)
    return finish(figure, size_title)
