"""Bandwidth of one client by stripe count and by stripe size."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.figures.boxes import RATE_LABEL, Namer, draw_boxes, in_mib
from burstlab.figures.canvas import counted_in, finish, kinds, new_figure
from burstlab.units import format_size

_DEFAULT = 0
"""The default layout's place on the stripe count axis."""


def _name_count(count: int) -> str:
    return "default" if count == _DEFAULT else str(count)


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "striping")
    panels: list[tuple[str, pd.DataFrame, pd.Series, Namer, str]] = []
    for kind in kinds(sweep):
        default = kind.rows["default_layout"].astype(bool)
        striped = kind.rows[~default & (kind.rows["stripe_count"] > 1)]
        by_count, title = kind.rows, kind.label
        if len(striped):
            size = striped.groupby("stripe_bytes")["stripe_count"].nunique().idxmax()
            by_count = kind.rows.drop(striped.index[striped["stripe_bytes"] != size])
            title += f", {format_size(size)} stripes"
        counts = by_count["stripe_count"].mask(by_count["default_layout"], _DEFAULT)
        panels.append((title, by_count, counts, _name_count, "Stripe count"))
        for count, rows in striped.groupby("stripe_count"):
            if rows["stripe_bytes"].nunique() > 1:
                title = f"{kind.label}, {count} stripes"
                panels.append((title, rows, rows["stripe_bytes"], format_size, "Stripe size"))

    figure, all_axes = new_figure("Does striping help one client?", sweep, len(panels), True)
    totals = sorted(sweep["size_bytes"].unique())
    for axes, (title, rows, x, name_x, x_label) in zip(all_axes, panels, strict=True):
        draw_boxes(axes, x, in_mib(rows), rows["size_bytes"], totals, name_x, format_size)
        axes.set(title=title, xlabel=x_label)
    return finish(figure, "Total written", RATE_LABEL)
