"""The rate within each operation's phases."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import counted, size_unit
from burstlab.formats.setting_names import short_names
from burstlab.plotting.canvas import colour, finish, new_figure

_MOST_PANELS = 12


def _fastest(rows: pd.DataFrame) -> pd.DataFrame:
    spans = rows["to_s"] - rows["from_s"]
    moved = (rows["bytes_per_s"].fillna(rows["ops_per_s"]) * spans).groupby(rows["setting"]).sum()
    return rows[rows["setting"] == (moved / spans.groupby(rows["setting"]).sum()).idxmax()]


def draw(workload_progress: pd.DataFrame) -> Figure:
    groups = list(workload_progress.groupby(["workload", "operation"], sort=False))
    shown = sorted(groups, key=lambda group: group[0][0])[:_MOST_PANELS]
    footer = f"{counted(workload_progress['job'].nunique(), 'job')}: the latest of each setting."
    if len(groups) > len(shown):
        footer += (
            f" workload_progress.csv has {counted(len(groups) - len(shown), 'more operation')}."
        )
    question = "Does the rate hold within a run?"
    figure, panels = new_figure(
        question,
        workload_progress,
        len(shown),
        columns=min(len(shown), 3),
        row_in=1.9,
        footer=footer,
    )
    for axes, ((workload, operation), every) in zip(panels, shown, strict=False):
        rows, column = _fastest(every), "bytes_per_s" if every["bytes_per_s"].any() else "ops_per_s"
        scale, unit = size_unit(rows[column].max())
        label = f"Bandwidth ({unit}/s)"
        if column == "ops_per_s":
            many = rows[column].max() >= 10_000
            scale, label = (1000, "Thousands a second") if many else (1, "Operations a second")
        for _, phase in rows.groupby("phase"):
            edges = np.append(0, phase["to_s"])
            axes.stairs(phase[column] / scale, edges, baseline=None, color=colour(0), alpha=0.6)
        setting = short_names(every["setting"].unique())[rows["setting"].iloc[0]]
        title = "\n".join([f"{workload[:24]} {operation}", *textwrap.wrap(setting, 30)[:2]])
        axes.set(title=title, xlabel="Seconds since the start", ylabel=label)
        axes.set_ylim(0, 1.1 * rows[column].max() / scale or 1)
        axes.locator_params(nbins=4)
    return finish(figure)
