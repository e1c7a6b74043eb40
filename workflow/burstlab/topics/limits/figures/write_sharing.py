"""A shared file against a file per client, by client count and burst size."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.bursts.selection import piece_bytes
from burstlab.plotting.axes import aggregate
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds_by

_NAMES = {True: "Shared", False: "One each"}


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "write_sharing")
    panels = [
        (f"{title}\nStrided by {format_size(piece)}" if piece else title, rows)
        for piece, alike in sweep.groupby(piece_bytes(sweep))
        for title, rows in kinds_by(alike, "burst_bytes", lambda it: f"{format_size(it)} a client")
    ]
    figure, all_axes = new_figure("What does sharing a file cost?", sweep, len(panels), True)
    rates = aggregate(sweep)
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        draw_boxes(axes, rows["clients"], rates.values, rows["shared"], _NAMES)
        axes.set(title=title, xlabel="Clients")
    return finish(figure, "File", rates.label)
