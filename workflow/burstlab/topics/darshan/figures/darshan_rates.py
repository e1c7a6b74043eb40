"""The spread of each project's bandwidth per node."""

import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from burstlab.base.units import MIB, counted
from burstlab.plotting.axes import log_x
from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.style import ink
from burstlab.topics.darshan.figures.shared import TOP, job_figure, name_rows, short

_PARTS = {"whislo": "min", "q1": "q1", "med": "median", "q3": "q3", "whishi": "max"}


def draw(projects: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    top, unit = projects[projects["large_logs"] > 0].head(TOP), projects["per"].iloc[0]
    remark = f"Of those, {top['large_logs'].sum():,} are shown."
    if unit != "node":
        remark += " Too few have known nodes, so this is per process."
    question = f"What bandwidth does a {unit} get in each project?"
    figure, all_axes = job_figure(question, jobs, int(len(top) > 0), remark)
    for axes in all_axes:
        rates = pd.DataFrame({part: top[f"bytes_per_s_{q}"] / MIB for part, q in _PARTS.items()})
        axes.bxp(
            rates.to_dict("records"),
            range(len(top)),
            widths=0.5,
            orientation="horizontal",
            showfliers=False,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": to_rgba(colour(0), 0.45), "edgecolor": colour(0)},
            medianprops={"color": ink(), "linewidth": 1.5},
        )
        logs = zip(top["project"], top["large_logs"], strict=True)
        name_rows(axes, [f"{short(name)} ({counted(number, 'log')})" for name, number in logs])
        log_x(axes, [rates["whislo"].min(), rates["whishi"].max()])
        axes.set_xlabel(f"Bandwidth per {unit} (MiB/s)")
    return finish(figure)
