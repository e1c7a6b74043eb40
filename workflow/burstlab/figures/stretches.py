"""The lengths of low and of normal stretches."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from burstlab.figures.canvas import LINES, colour, counted_in, finish, new_figure


def draw(
    stretch_lengths: pd.DataFrame, persistence: pd.DataFrame, instances: pd.DataFrame
) -> Figure:
    states = list(stretch_lengths.groupby("state"))
    sweep = counted_in(instances, "time_series")
    figure, all_axes = new_figure(
        "How long does a target stay low?", sweep, len(states), share_y=True
    )
    for axes, (state, rows) in zip(all_axes, states, strict=False):
        unit, scale = ("min", 60) if rows["seconds"].max() > 120 else ("s", 1)
        for number, (quantile, curve) in enumerate(rows.groupby("quantile")):
            style: dict[str, Any] = {
                "color": colour(number),
                "linestyle": LINES[number],
                "label": f"{quantile:g}",
            }
            axes.step([0, *curve["seconds"] / scale], [0, *curve["ended"]], where="post", **style)
        count, censored = persistence.loc[
            persistence["state"] == state, ["stretches", "censored"]
        ].sum()
        title = f"{state.capitalize()} stretches: {count:,}, of which {censored:,} censored"
        longest = rows.loc[rows["ended"] < 0.995, "seconds"].max()
        axes.set(title=title, xlabel=f"Length ({unit})", ylim=(0, 1.02))
        axes.set_xlim(0, 1.1 * (longest if longest > 0 else rows["seconds"].max()) / scale or 1)
    return finish(figure, "Low is below\nthe quantile", "Share that had ended")
