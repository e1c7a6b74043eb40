"""Bandwidth of one server by client count."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.boxes import sweep_figure
from burstlab.plotting.selection import counted_in


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "server_saturation")
    return sweep_figure("How much can one server take?", sweep, "Clients", "Total written")
