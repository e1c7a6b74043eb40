"""Bandwidth of one client by the number of targets that it writes to."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.boxes import sweep_figure
from burstlab.plotting.selection import counted_in


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "fan_out")
    x_label = "Processes, each with its own " + ("target" if sweep["targets"].any() else "file")
    return sweep_figure("How much can one client send?", sweep, x_label, "Total written")
