"""Bandwidth of one target by client count."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import MIB
from burstlab.plotting.boxes import sweep_figure
from burstlab.plotting.selection import counted_in


def draw(instances: pd.DataFrame, peak: pd.DataFrame) -> Figure:
    def mark_peak(axes: Axes, direction: str) -> None:
        for row in peak[peak["direction"] == direction].itertuples():
            level = row.bytes_per_s / MIB
            note = " (a lower bound)" if row.lower_bound else ""
            axes.axhline(level, color="#555555", linestyle="--", linewidth=1)
            label, place = f"{row.source} peak{note}", ("axes fraction", "data")
            text = axes.annotate(label, (0.005, level), (0, 3), place, "offset points")
            text.set(fontsize=8, color="#555555")

    sweep = counted_in(instances, "target_saturation")
    question = "How much can one target take?"
    if len(sweep) and (sweep["targets"] == 0).all():
        question = "How does bandwidth grow with clients, wherever their files land?"
    return sweep_figure(question, sweep, "Clients", "Burst", decorate=mark_peak)
