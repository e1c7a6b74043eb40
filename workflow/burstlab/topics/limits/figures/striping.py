"""Bandwidth of one client by stripe count and by stripe size."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import aggregate
from burstlab.plotting.boxes import draw_boxes, labels_of, stripe_counts
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "striping")
    panels = []
    for kind, of_kind in kinds(sweep):
        default = of_kind["default_layout"].astype(bool)
        striped = of_kind[~default & (of_kind["stripe_count"] > 1)]
        by_count, title = of_kind, kind
        if len(striped):
            size = striped.groupby("stripe_bytes")["stripe_count"].nunique().idxmax()
            by_count = of_kind.drop(striped.index[striped["stripe_bytes"] != size])
            title += f", {format_size(size)} stripes"
        panels.append((title, by_count, stripe_counts(by_count), "Stripe count"))
        for count, rows in striped.groupby("stripe_count"):
            if rows["stripe_bytes"].nunique() > 1:
                title = f"{kind}, {count} stripes"
                panels.append((title, rows, rows["stripe_bytes"], "Stripe size"))

    figure, all_axes = new_figure("Does striping help one client?", sweep, len(panels), True)
    rates = aggregate(sweep)
    for axes, (title, rows, x, x_label) in zip(all_axes, panels, strict=True):
        draw_boxes(axes, x, rates.values, rows["size_bytes"], labels_of(sweep["size_bytes"]))
        axes.set(title=title, xlabel=x_label)
    return finish(figure, "Total written", rates.label)
