"""Bandwidth of the XGC kernel by burst size and scale."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.boxes import sweep_figure
from burstlab.plotting.selection import counted_in


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "xgc_io")
    question = "How does the XGC kernel's bandwidth follow burst size and scale?"
    x_label = "Burst size of each process"
    return sweep_figure(question, sweep, x_label, "Clients", x="burst_bytes", series="clients")
