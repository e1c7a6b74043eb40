"""Bandwidth of one client and one target by burst size."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.boxes import sweep_figure
from burstlab.plotting.selection import counted_in


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "single_pipeline")
    question = "How fast is one client's pipeline to one target?"
    x_label = "Burst size of each process"
    return sweep_figure(question, sweep, x_label, "Processes", x="burst_bytes", series="writers")
