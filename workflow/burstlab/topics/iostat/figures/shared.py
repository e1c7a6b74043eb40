"""What the figures of iostat recordings share."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import counted, format_duration
from burstlab.plotting.canvas import new_figure


def length_label(over_s: float, up_to_s: float) -> str:
    """Name a class of idle periods."""
    if pd.isna(up_to_s):
        return f"Over {over_s / 60:g} min"
    if up_to_s <= 60:
        return f"{over_s:g} to {up_to_s:g} s" if over_s else f"Up to {up_to_s:g} s"
    return f"{over_s / 60:g} to {up_to_s / 60:g} min"


def new_device_figure(
    question: str, summary: pd.DataFrame, panels: int, remark: str = "", **layout: Any
) -> tuple[Figure, list[Axes]]:
    footer = "".join(
        f"{counted(round(row.counted_s / row.step_s), 'step')} of {format_duration(row.step_s)} on "
        f"{counted(row.servers, 'server')}, from iostat. {remark}"
        for row in summary.itertuples()
    )
    return new_figure(question, summary, panels, footer=footer, **layout)
