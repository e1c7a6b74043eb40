"""Aggregate bandwidth and EAB by the number of pairs."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import RATE_LABEL, in_mib
from burstlab.plotting.boxes import draw_boxes
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in, kinds


def draw(instances: pd.DataFrame, peak: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "many_pairs")
    bounded = set(peak.loc[peak["lower_bound"].astype(bool), "direction"])
    panels = []
    for kind in kinds(sweep):
        panels.append((kind, in_mib(kind.rows), RATE_LABEL))
        if kind.rows["eab"].notna().any():
            note = ", at most" if kind.direction in bounded else ""
            panels.append((kind, kind.rows["eab"], f"EAB (share of the targets' peak{note})"))
    question = "Does bandwidth keep pace with the number of pairs?"
    figure, all_axes = new_figure(question, sweep, len(panels))
    for axes, (kind, y, y_label) in zip(all_axes, panels, strict=True):
        if y_label != RATE_LABEL:
            axes.axhline(1, color="#555555", linestyle="--", linewidth=1)
        draw_boxes(axes, kind.rows["writers"], y, kind.rows["direction"], [kind.direction])
        axes.set(title=kind.label, xlabel="Client-target pairs", ylabel=y_label)
    return finish(figure)
