"""Bandwidth of the XGC kernel by burst size and scale."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "xgc_io")
    panels, clients = list(kinds(sweep)), sorted(sweep["clients"].unique())
    question = "How does the XGC kernel's bandwidth follow burst size and scale?"
    figure, all_axes = new_figure(question, sweep, len(panels))
    for axes, kind in zip(all_axes, panels, strict=True):
        rows = kind.rows
        draw_boxes(
            axes, rows["burst_bytes"], in_mib(rows), rows["clients"], clients, format_size, str
        )
        axes.set(title=kind.label, xlabel="Burst of each process", ylabel=RATE_LABEL)
    return finish(figure, "Clients")
