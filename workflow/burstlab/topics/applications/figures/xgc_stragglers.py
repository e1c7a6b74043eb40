"""The distribution of relative bandwidths in each instance of the XGC kernel."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import format_size
from burstlab.plotting.axes import log_x
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import counted_in

_MOST_LINES = 20


def draw(xgc_relative: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    """Draw the largest scale, for the smallest, a middle and the largest burst."""
    widest = xgc_relative[xgc_relative["clients"] == xgc_relative["clients"].max()]
    sizes = sorted(set(widest["burst_bytes"][widest["clients"] > 1]))
    sizes = sorted({*sizes[:1], *sizes[len(sizes) // 2 :][:1], *sizes[-1:]})
    panels = []
    for size in sizes:
        lines = [line for _, line in widest[widest["burst_bytes"] == size].groupby("row")]
        panels.append(lines[:: -(-len(lines) // _MOST_LINES)])
    sweep = counted_in(instances, "xgc_io")
    used = sweep[sweep.index.isin([line["row"].iloc[0] for lines in panels for line in lines])]
    question = "How far ahead of the slowest are the XGC kernel's processes?"
    figure, all_axes = new_figure(question, used, len(panels), True)
    for axes, size, lines in zip(all_axes, sizes, panels, strict=True):
        for line in lines:
            x, y = [1, *line["relative"]], [0, *100 * line["fraction"]]
            axes.step(x, y, where="post", color=colour(0), alpha=0.5, linewidth=0.9)
        log_x(axes, pd.concat(lines)["relative"])
        title = f"{lines[0]['clients'].iloc[0]} clients, {format_size(size)}"
        axes.set(title=title, xlabel="Bandwidth (times the slowest process's)")
    return finish(figure, shared_y_label="Share of processes at or below (%)")
