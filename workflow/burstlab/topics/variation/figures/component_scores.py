"""The LEB and PEB of each target, server and node."""

from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.topics.variation.score_file import scored

_SUMMARIES = {"max": (2, "^"), "median": (0, "o"), "mean": (1, "s"), "min": (5, "v")}


def draw(components: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    kinds = [by_name(rows) for _, rows in components.groupby("kind", sort=False) if len(rows) > 1]
    panels = list(product(kinds, ("leb", "peb")))
    question = "How does each component compare with the fastest pair?"
    figure, all_axes = new_figure(question, scored(instances), len(panels), columns=2, row_in=2.2)
    for axes, (rows, score) in zip(all_axes, panels, strict=False):
        size = 4.5 if len(rows) <= 24 else 2.5 if len(rows) <= 200 else 1.3
        style: dict[str, Any] = {"ms": size, "mew": 0, "rasterized": len(rows) > 2000}
        for summary, (number, marker) in _SUMMARIES.items():
            values = rows[f"{score}_{summary}"].to_numpy(float)
            axes.plot(values, marker, label=summary.capitalize(), color=colour(number), **style)
        name_ticks(axes.xaxis, list(rows["name"]), most=7)
        axes.set(title=f"{len(rows):,} {rows['kind'].iloc[0]}s", ylabel=score.upper())
        axes.set(xlim=(-0.5, len(rows) - 0.5), ylim=(0, 1.04))
    return finish(figure)
