"""Files against processes, for every log."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import counted
from burstlab.plotting.axes import plain_numbers
from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.style import GREY
from burstlab.topics.darshan.figures.shared import job_figure, short

_MARKS = "os^DvP"


def draw(projects: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    logs = jobs[jobs["copy_of"].isna()]
    points = logs.loc[logs["files"] > 0, ["project", "nprocs", "files"]].drop_duplicates()
    without = int((logs["files"] == 0).sum())
    remark = f"Without any file, and not shown: {counted(without, 'log')}." if without else ""
    question = "How many files do jobs use?"
    figure, all_axes = job_figure(question, jobs, int(len(points) > 0), remark, row_in=3.2)
    for axes in all_axes:
        top = list(projects["project"].head(len(_MARKS)))
        if len(rest := points[~points["project"].isin(top)]):
            axes.plot(rest["nprocs"], rest["files"], ".", color="#999999", label="Others")
        for number, (name, mark) in enumerate(zip(top, _MARKS, strict=False)):
            own = points[points["project"] == name]
            # Matplotlib leaves a label that begins with _ out of the legend.
            label = f"{number + 1}. {short(name)}"
            x, y = own["nprocs"], own["files"]
            axes.plot(x, y, mark, color=colour(number), alpha=0.7, label=label)
        ends = [1, 2 * points["nprocs"].max()]
        axes.plot(ends, ends, color=GREY, linewidth=0.8, zorder=1)
        axes.set(xscale="log", yscale="log", xlabel="Processes", ylabel="Files")
        plain_numbers(axes.xaxis, axes.yaxis, form=",.0f")
    return finish(figure, "Project")
