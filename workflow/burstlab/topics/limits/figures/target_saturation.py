"""Bandwidth of one target by client count."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.plotting.boxes import sweep_figure
from burstlab.plotting.selection import counted_in
from burstlab.plotting.style import GREY


def draw(instances: pd.DataFrame, peak: pd.DataFrame) -> Figure:
    def mark_peak(axes: Axes, direction: str, unit_bytes: int) -> None:
        for row in peak[peak["direction"] == direction].itertuples():
            level = row.bytes_per_s / unit_bytes
            note = " (a lower bound)" if row.lower_bound else ""
            label = f"{row.source.capitalize()} peak of {direction}s{note}"
            axes.axhline(level, color=GREY, linestyle="--", linewidth=1, label=label)

    sweep = counted_in(instances, "target_saturation")
    question = "How much can one target take?"
    if len(sweep) and (sweep["targets"] == 0).all():
        question = "How does bandwidth grow with clients, wherever their files land?"
    return sweep_figure(question, sweep, "Clients", "Burst size", decorate=mark_peak)
