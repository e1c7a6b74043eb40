"""Bandwidth of one client and one target by burst size."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "single_pipeline")
    panels = list(kinds(sweep))
    question = "How fast is one client's pipeline to one target?"
    figure, all_axes = new_figure(question, sweep, len(panels))
    processes = sorted(sweep["writers"].unique())
    for axes, kind in zip(all_axes, panels, strict=True):
        rows = kind.rows
        x, series = rows["burst_bytes"], rows["writers"]
        draw_boxes(axes, x, in_mib(rows), series, processes, format_size, str)
        axes.set(title=kind.label, xlabel="Burst of each process", ylabel=RATE_LABEL)
    return finish(figure, "Processes")
