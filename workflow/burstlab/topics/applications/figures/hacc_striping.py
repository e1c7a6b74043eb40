"""EAB of the HACC kernel by stripe count."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.bursts.selection import aggregations
from burstlab.formats.aggregation import IN_WORDS
from burstlab.plotting.axes import EAB_LABEL, aggregate
from burstlab.plotting.boxes import draw_boxes, labels_of, stripe_counts
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.selection import counted_in

_MODES = {
    (True, ""): "shared",
    **{(True, way): words for way, words in IN_WORDS.items()},
    (False, ""): "a file each",
}


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "hacc_io")
    sweep = sweep[sweep["direction"] == "write"]
    mode = pd.Series(list(zip(sweep["shared"], aggregations(sweep), strict=True)), sweep.index)
    panels = [
        (f"{clients} clients, {name}", rows)
        for clients, group in sweep.groupby("clients")
        for key, name in _MODES.items()
        if len(rows := group[mode[group.index] == key])
    ]
    y, y_label, _ = aggregate(sweep)
    if sweep["eab"].notna().all():
        y, y_label = 100 * sweep["eab"], EAB_LABEL
    question = "Does the HACC kernel make use of more stripes?"
    columns = max(mode.nunique(), 1)
    figure, all_axes = new_figure(question, sweep, len(panels), True, columns, row_in=2.3)
    sizes = labels_of(sweep["burst_bytes"])
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        draw_boxes(axes, stripe_counts(rows), y, rows["burst_bytes"], sizes)
        axes.set(title=title, xlabel="Stripe count")
    return finish(figure, "Burst", y_label)
