"""Read and write throughput over time."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, format_duration
from burstlab.plotting.axes import rate_unit
from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.dates import keeps_noted_days, time_axis
from burstlab.topics.iostat.figures.shared import new_device_figure

QUESTION = "How much did the devices read and write?"
_MOST_COLUMNS = 700
_RATES = {"Read": "read_bytes_per_s", "Written": "write_bytes_per_s"}


def _shade(axes: Axes, edges: np.ndarray, where: np.ndarray, **style: object) -> None:
    changes = np.flatnonzero(np.diff(np.concatenate([[0], where, [0]])))
    bars = [(edges[first], edges[last] - edges[first]) for first, last in changes.reshape(-1, 2)]
    if bars:
        axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), lw=0, **style)  # type: ignore[arg-type]


def draw(device_throughput: pd.DataFrame, device_summary: pd.DataFrame) -> Figure:
    series = device_throughput
    if series.empty:
        return new_device_figure(QUESTION, device_summary, 0)[0]
    start, step_s = epoch_seconds(series["start"]), float(series["seconds"].iloc[0])
    numbers = ((start - start.iloc[0]) / step_s).round().astype(int)
    joined = math.ceil((numbers.iloc[-1] + 1) / _MOST_COLUMNS)
    columns, every = series.groupby(numbers // joined), range(numbers.iloc[-1] // joined + 1)
    edges = (start.iloc[0] + np.arange(len(every) + 1) * joined * step_s) / DAY_S
    remark = f"Each column spans {format_duration(joined * step_s)}." if joined > 1 else ""
    figure, panels = new_device_figure(
        QUESTION, device_summary, 2, remark, columns=1, share_y=True, row_in=1.7
    )
    unit, unit_name = rate_unit(series[list(_RATES.values())].max(axis=None))
    counted = columns["counted"].mean().reindex(every).to_numpy(float)
    for number, (axes, (name, column)) in enumerate(zip(panels, _RATES.items(), strict=True)):
        _shade(axes, edges, np.isnan(counted), facecolor="#d4d4d4", label="Not recorded")
        hatching = {"facecolor": "none", "edgecolor": "#999999", "hatch": "///"}
        _shade(axes, edges, counted < 1, label="Servers missing", **hatching)
        for how, alpha in [("max", 0.35), ("mean", 1.0)] if joined > 1 else [("mean", 1.0)]:
            values = columns[column].agg(how).reindex(every) / unit
            label = f"{name}, {'highest step' if how == 'max' else how}" if joined > 1 else name
            axes.stairs(values, edges, fill=True, color=colour(number), alpha=alpha, label=label)
        axes.set_ylabel(f"{name} ({unit_name})")
        time_axis(axes, edges[0], edges[-1])
        keeps_noted_days(axes)
        axes.set_xlabel(axes.get_xlabel() if axes is panels[-1] else "")
    panels[0].set_ylim(bottom=0)
    return finish(figure)
