"""The time and the rate of creating files, by files per process and clients."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.boxes import draw_boxes, labels_of
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "file_creation")
    sweep = sweep[sweep["create_s"] > 0]
    panels = {
        "Files created by all clients (per second)": sweep["files"] / sweep["create_s"],
        "Creation's share of the burst (%)": 100 * sweep["create_s"] / sweep["seconds"],
    }
    figure, all_axes = new_figure("What does creating files cost?", sweep, len(panels))
    clients = labels_of(sweep["clients"])
    for axes, (label, y) in zip(all_axes, panels.items(), strict=False):
        draw_boxes(axes, sweep["files"] // sweep["writers"], y, sweep["clients"], clients)
        axes.set(xlabel="Files per process", ylabel=label)
    return finish(figure, "Clients")
