"""Each OST against its peers, in the jobs' own files."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from burstlab.plotting.axes import plain_numbers
from burstlab.plotting.canvas import finish
from burstlab.plotting.names import name_points
from burstlab.plotting.style import BLUE, GREY, RED
from burstlab.topics.darshan.figures.shared import job_figure

_MOST_MOUNTS, _MOST_LABELS = 4, 6


def draw(job_targets: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    mounts = job_targets["mount"].fillna("unknown mount point")
    shown = mounts.unique()[:_MOST_MOUNTS]
    remark = "Only logs with Lustre records of like files on five or more OSTs count."
    question = "Did any OST hold jobs back?"
    figure, all_axes = job_figure(question, jobs, len(shown), remark, columns=1, row_in=2.2)
    for axes, mount in zip(all_axes, shown, strict=True):
        rows = job_targets[mounts == mount]
        is_named = rows["verdict"].str.startswith("slow")
        named, others, struck = rows[is_named], rows[~is_named], rows[rows["incidents"] > 0]
        axes.axhline(1, color=GREY, linewidth=0.8)
        size = 5 if len(rows) < 60 else 2.5
        for part, x, mark, shade, label in (
            (others, "relative", "o", BLUE, "Not named"),
            (named, "relative", "s", RED, "Slow, always or at times"),
            (struck, "worst_relative", "x", RED, "In its worst job"),
        ):
            if len(part):
                axes.plot(part["index"], part[x], mark, color=shade, markersize=size, label=label)
        worst = named.nsmallest(_MOST_LABELS, "relative")[["index", "relative"]]
        name_points(axes, ((f"OST {x}", x, y) for x, y in worst.itertuples(index=False)))
        axes.set(title=mount, xlabel="OST index", ylabel="Speed (times its peers')", yscale="log")
        lowest = min(rows["relative"].min(), *struck["worst_relative"], 0.6)
        axes.set_ylim(lowest / 1.4, max(rows["relative"].max(), 1.5) * 1.4)
        steps = (0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 100)
        axes.set_yticks([step for step in steps if axes.get_ylim()[0] < step < axes.get_ylim()[1]])
        plain_numbers(axes.yaxis)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(figure)
