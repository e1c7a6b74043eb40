"""Bandwidth by layout, at the largest scale."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.boxes import draw_boxes, stripe_counts
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in

_COLLECTIVE, _SHARED = -1, 0
_ONE_FILE = {_COLLECTIVE: "One, MPI-IO", _SHARED: "One, POSIX"}


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "layouts")
    sweep = sweep[(sweep["direction"] == "write") & (sweep["clients"] == sweep["clients"].max())]
    files = (sweep["files"] // sweep["clients"]).mask(sweep["interface"] != "posix", _COLLECTIVE)
    legend = {count: _ONE_FILE.get(count, f"{count} per node") for count in sorted(files.unique())}
    panels = list(sweep.groupby("size_bytes"))
    figure, all_axes = new_figure("Which layout writes fastest?", sweep, len(panels), columns=2)
    for axes, (size, rows) in zip(all_axes, panels, strict=True):
        draw_boxes(axes, stripe_counts(rows), in_mib(rows), files[rows.index], legend)
        title = f"{rows['clients'].iloc[0]} clients, {format_size(size)} each"
        axes.set(title=title, xlabel="Stripe count")
    return finish(figure, "Files", RATE_LABEL)
