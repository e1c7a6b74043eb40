"""What the figures of Darshan logs share."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import counted
from burstlab.plotting.canvas import new_figure
from burstlab.plotting.names import shortened

TOP = 10


def job_figure(
    question: str, jobs: pd.DataFrame, panels: int, remark: str = "", **layout: Any
) -> tuple[Figure, list[Axes]]:
    logs = jobs[jobs["copy_of"].isna()]
    period = f"from {logs['start'].min()[:10]} to {logs['start'].max()[:10]}"
    footer = f"{counted(len(logs), 'Darshan log')}, {period}. {remark}"
    return new_figure(question, logs, panels, footer=footer, **layout)


def short(name: object) -> str:
    return shortened(str(name), 24)


def name_rows(axes: Axes, names: list[str]) -> None:
    """Label the rows, the first at the top."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
