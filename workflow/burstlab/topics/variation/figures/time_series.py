"""The time series' bandwidths, intervals and lengths."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import MIB
from burstlab.plotting.axes import RATE_LABEL, cdf
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import counted_in


def draw(time_series: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    question = "How do single targets vary over time?"
    sweep = counted_in(instances, "time_series")
    figure, all_axes = new_figure(question, sweep, 3 if len(time_series) else 0, share_y=True)
    lengths = time_series.groupby("series")["lasts_s"].sum()
    unit, scale = ("min", 60) if lengths.median() > 120 else ("s", 1)
    speed = ("EAB", time_series["eab"])
    if time_series["eab"].isna().any():
        speed = (RATE_LABEL, time_series["bytes_per_s"] / MIB)
    intervals = time_series["lasts_s"][~time_series["last"].astype(bool)]
    panels = {
        "Samples": speed,
        "Intervals": ("Between samples of a target (s)", intervals),
        "Series": (f"Length ({unit})", lengths / scale),
    }
    for axes, (title, (label, values)) in zip(all_axes, panels.items(), strict=False):
        cdf(axes, values, color=colour(0))
        axes.set(title=f"{title} ({len(values):,})", xlabel=label, ylim=(0, 1.02))
        axes.set_xlim(0, 1.1 * np.nanquantile(values, 0.999))
    return finish(figure, shared_y_label="Share at or below")
