"""The distribution of what single clients got from a target that they shared."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import MIB, counted, format_size
from burstlab.plotting.axes import log_x, rising_steps
from burstlab.plotting.canvas import LINES, colour, finish, new_figure
from burstlab.plotting.selection import counted_in, kinds


def draw(client_bandwidth: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    panels = [
        (f"{kind.label}\n{counted(clients, 'client')}", rows)
        for kind in kinds(client_bandwidth)
        for clients, rows in kind.rows.groupby("clients")
    ]
    sweep = counted_in(instances, "target_saturation")
    question = "Do clients get equal shares of a target?"
    figure, all_axes = new_figure(question, sweep, len(panels), share_y=True)
    bursts = sorted(client_bandwidth["burst_bytes"].unique())
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        for burst, curve in rows.groupby("burst_bytes"):
            number = bursts.index(burst)
            rising_steps(
                axes,
                curve["bytes_per_s"] / MIB,
                curve["fraction"],
                color=colour(number),
                linestyle=LINES[number % len(LINES)],
                label=format_size(burst),
            )
        log_x(axes, rows["bytes_per_s"])
        axes.set(title=title, xlabel="Bandwidth (MiB/s)", ylim=(0, 1.02))
    return finish(figure, "Burst", "Share of clients at or below")
