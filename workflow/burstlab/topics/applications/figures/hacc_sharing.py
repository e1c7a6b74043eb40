"""The distribution of independent over shared bandwidth in the HACC kernel."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.bursts.selection import aggregations
from burstlab.formats.aggregation import IN_WORDS
from burstlab.plotting.axes import log_x, rising_steps
from burstlab.plotting.canvas import LINES, colour, finish, new_figure
from burstlab.plotting.selection import counted_in
from burstlab.plotting.style import GREY


def draw(hacc_sharing: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "hacc_io")
    panels, sizes = list(hacc_sharing.groupby("clients")), sorted(set(hacc_sharing["burst_bytes"]))
    ways = sorted({"", *aggregations(hacc_sharing)})
    question = "How much faster is a file per process in the HACC kernel?"
    figure, all_axes = new_figure(question, sweep[sweep["stripe_count"] <= 1], len(panels), True)
    for axes, (clients, rows) in zip(all_axes, panels, strict=True):
        axes.axvline(1, color=GREY, linewidth=0.8)
        for (way, size), curve in rows.groupby([aggregations(rows), "burst_bytes"]):
            style = {
                "color": colour(sizes.index(size)),
                "linestyle": LINES[ways.index(way) % len(LINES)],
            }
            label = f"{format_size(size)}, {IN_WORDS.get(way, 'POSIX')}"
            rising_steps(axes, curve["ratio"], curve["fraction"], label=label, **style)
        log_x(axes, [1, *rows["ratio"]])
        axes.set(
            title=f"{clients} clients",
            xlabel="Bandwidth to its own file (times that to the shared one)",
        )
    return finish(figure, "Burst, shared file", "Share of processes at or below (%)")
