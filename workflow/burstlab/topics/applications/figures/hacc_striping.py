"""EAB of the HACC kernel by stripe count."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.boxes import draw_boxes, name_stripe_count, stripe_counts
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in

_MODES = {(True, "posix"): "shared", (True, "mpiio"): "MPI-IO", (False, "posix"): "a file each"}


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "hacc_io")
    sweep = sweep[sweep["direction"] == "write"]
    mode = pd.Series(list(zip(sweep["shared"], sweep["interface"], strict=True)), sweep.index)
    panels = [
        (f"{clients} clients, {name}", rows)
        for clients, group in sweep.groupby("clients")
        for key, name in _MODES.items()
        if len(rows := group[mode[group.index] == key])
    ]
    has_eab = sweep["eab"].notna().all()
    question = "Does the HACC kernel make use of more stripes?"
    columns = max(mode.nunique(), 1)
    figure, all_axes = new_figure(question, sweep, len(panels), True, columns, row_in=2.3)
    sizes = sorted(sweep["burst_bytes"].unique())
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        x, y = stripe_counts(rows), rows["eab"]
        y = y if has_eab else in_mib(rows)
        draw_boxes(axes, x, y, rows["burst_bytes"], sizes, name_stripe_count, format_size)
        axes.set(title=title, xlabel="Stripe count")
    return finish(figure, "Burst", "EAB (share of the targets' peak)" if has_eab else RATE_LABEL)
