"""The LEB and PEB of each target, server and node."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.topics.variation.figures.shared import scored

_SUMMARIES = {"max": (2, "^"), "median": (0, "o"), "mean": (1, "s"), "min": (5, "v")}


def draw(components: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    kinds = [
        (kind, by_name(rows))
        for kind, rows in components.groupby("kind", sort=False)
        if len(rows) > 1
    ]
    question = "How does each component compare with the fastest pair?"
    figure, all_axes = new_figure(
        question, scored(instances), 2 * len(kinds), columns=2, row_in=2.2
    )
    for place, axes in enumerate(all_axes):
        (kind, rows), score = kinds[place // 2], ("leb", "peb")[place % 2]
        size = 4.5 if len(rows) <= 24 else 2.5 if len(rows) <= 200 else 1.3
        for summary, (number, marker) in _SUMMARIES.items():
            values = rows[f"{score}_{summary}"].to_numpy(float)
            style: dict[str, Any] = {
                "color": colour(number),
                "ms": size,
                "mew": 0,
                "rasterized": len(rows) > 2000,
            }
            axes.plot(values, marker, label=summary.capitalize(), **style)
        name_ticks(axes.xaxis, list(rows["name"]), most=7)
        axes.set(title=f"{len(rows):,} {kind}s", ylabel=score.upper(), ylim=(0, 1.04))
        axes.set_xlim(-0.5, len(rows) - 0.5)
    return finish(figure)
