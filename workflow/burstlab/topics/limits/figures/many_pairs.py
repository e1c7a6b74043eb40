"""Aggregate bandwidth and EAB by the number of pairs."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import EAB_LABEL, aggregate
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds
from burstlab.plotting.style import GREY


def draw(instances: pd.DataFrame, peak: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "many_pairs")
    bounded = set(peak.loc[peak["lower_bound"].astype(bool), "direction"])
    panels = []
    for title, rows in kinds(sweep):
        rates = aggregate(rows)
        panels.append((title, rows, rates.values, rates.label))
        if rows["eab"].notna().any():
            note = " (upper bounds)" if rows["direction"].iloc[0] in bounded else ""
            panels.append((title + note, rows, 100 * rows["eab"], EAB_LABEL))
    question = "Does bandwidth keep pace with the number of pairs?"
    figure, all_axes = new_figure(question, sweep, len(panels))
    for axes, (title, rows, y, y_label) in zip(all_axes, panels, strict=True):
        if y_label == EAB_LABEL:
            axes.axhline(100, color=GREY, linestyle="--", linewidth=1)
        draw_boxes(axes, rows["writers"], y, rows["direction"], dict.fromkeys(rows["direction"]))
        axes.set(title=title, xlabel="Client-target pairs", ylabel=y_label)
    return finish(figure)
