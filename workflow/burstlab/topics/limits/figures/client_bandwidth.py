"""The distribution of what single clients got from a target that they shared."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import counted, format_size
from burstlab.plotting.axes import in_rate_unit, log_x, rising_steps
from burstlab.plotting.canvas import LINES, colour, finish, new_figure
from burstlab.plotting.selection import counted_in, kinds_by


def draw(client_bandwidth: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    panels = kinds_by(client_bandwidth, "clients", lambda clients: counted(clients, "client"))
    sweep = counted_in(instances, "target_saturation")
    question = "Do clients get equal shares of a target?"
    figure, all_axes = new_figure(question, sweep, len(panels), share_y=True)
    bursts = sorted(client_bandwidth["burst_bytes"].unique())
    rates = in_rate_unit(client_bandwidth["bytes_per_s"], "A client's bandwidth")
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        for burst, curve in rows.groupby("burst_bytes"):
            number = bursts.index(burst)
            style = {"color": colour(number), "linestyle": LINES[number % len(LINES)]}
            own = rates.values[curve.index]
            rising_steps(axes, own, curve["fraction"], label=format_size(burst), **style)
        log_x(axes, rows["bytes_per_s"])
        axes.set(title=title, xlabel=rates.label, ylim=(0, 102))
    return finish(figure, "Burst", "Share of clients at or below (%)")
