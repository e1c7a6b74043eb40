"""The projects that moved the most data."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from burstlab.base.units import counted, format_size
from burstlab.plotting.canvas import colour, finish
from burstlab.topics.darshan.figures.shared import TOP, job_figure, name_rows, short


def draw(projects: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    top = projects[projects["read_bytes"] + projects["written_bytes"] > 0].head(TOP)
    remark = f"The first {len(top)} of {counted(len(projects), 'project')}."
    remark = remark if len(top) < len(projects) else ""
    figure, all_axes = job_figure("Who moves the most data?", jobs, int(len(top) > 0), remark)
    for axes in all_axes:
        sizes = top[["read_bytes", "written_bytes"]].astype(float)
        sizes = sizes.where(sizes > 0)
        places = np.arange(len(top))
        axes.plot(sizes["read_bytes"], places - 0.12, "o", color=colour(0), label="Read")
        axes.plot(sizes["written_bytes"], places + 0.12, "s", color=colour(1), label="Written")
        name_rows(axes, [short(name) for name in top["project"]])
        axes.grid(axis="y", visible=True)
        least, most = sizes.min(axis=None) / 40, sizes.max(axis=None) * 8
        ticks = [size for size in 2.0 ** np.arange(0, 65, 5) if least <= size <= most]
        axes.set(xscale="log", xlim=(least, most), xlabel="Data moved, on a logarithmic scale")
        axes.set_xticks(ticks, [format_size(tick) for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    return finish(figure)
