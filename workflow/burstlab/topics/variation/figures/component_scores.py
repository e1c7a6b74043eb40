"""The LEB and PEB of each target, server and node."""

from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.plotting.scores import draw_scores
from burstlab.topics.variation.score_file import scored


def draw(components: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    kinds = [by_name(rows) for _, rows in components.groupby("kind", sort=False) if len(rows) > 1]
    panels = list(product(kinds, ("leb", "peb")))
    question = "How does each component compare with the fastest pair?"
    figure, all_axes = new_figure(question, scored(instances), len(panels), columns=2, row_in=2.6)
    for axes, (rows, score) in zip(all_axes, panels, strict=False):
        draw_scores(axes, rows, score)
        name_ticks(axes.xaxis, list(rows["name"]), most=7)
        axes.set_title(f"{len(rows):,} {rows['kind'].iloc[0]}s")
    return finish(figure)
