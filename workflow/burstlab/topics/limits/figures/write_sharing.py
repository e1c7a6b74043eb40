"""A shared file against a file per client, by client count and burst size."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds

_NAMES = {True: "Shared", False: "One each"}


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "write_sharing")
    panels = [
        (f"{kind.label}\n{format_size(burst)} a client", rows)
        for kind in kinds(sweep)
        for burst, rows in kind.rows.groupby("burst_bytes")
    ]
    figure, all_axes = new_figure("What does sharing a file cost?", sweep, len(panels), True)
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        x, shared = rows["clients"], rows["shared"]
        draw_boxes(axes, x, in_mib(rows), shared, list(_NAMES), str, _NAMES.__getitem__)
        axes.set(title=title, xlabel="Clients")
    return finish(figure, "File", RATE_LABEL)
