"""When the pairs of each many-pairs instance finished."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from burstlab.plotting.axes import log_x
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.selection import counted_in, kinds_by


def _steps(times: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    heights = np.repeat([0, *fractions], 2)[1:-1]
    return np.column_stack([np.repeat(times, 2), heights])


def draw(completion_times: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    several = completion_times[completion_times["clients"] > 1]
    panels = kinds_by(several, "clients", "{} pairs".format)
    sweep = counted_in(instances, "many_pairs")
    question = "Do the pairs of an instance finish together?"
    figure, all_axes = new_figure(question, sweep[sweep["writers"] > 1], len(panels), share_y=True)
    unit, scale = ("ms", 1000) if several["seconds"].median() < 0.2 else ("s", 1)
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        lines = [
            _steps(curve["seconds"].to_numpy() * scale, 100 * curve["fraction"].to_numpy())
            for _, curve in rows.groupby(["run", "instance"])
        ]
        opacity = min(max(8 / len(lines), 0.12), 0.7)
        axes.add_collection(LineCollection(lines, colors=colour(0), alpha=opacity, linewidths=0.9))
        log_x(axes, several["seconds"])
        limits = (0.9 * scale * several["seconds"].min(), 1.1 * scale * several["seconds"].max())
        axes.set(title=title, xlabel=f"Time since the start ({unit})", xlim=limits, ylim=(0, 102))
    return finish(figure, shared_y_label="Pairs that had finished (%)")
