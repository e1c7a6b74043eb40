"""The LEB of each target while its server is loaded."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.plotting.scores import draw_scores
from burstlab.plotting.selection import counted_in


def draw(server_scores: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "server_saturation").query("direction == 'write'")
    sweep = sweep[(sweep["targets"] > 1) & (sweep["writers"] % sweep["targets"] == 0)]
    question = "Do the targets of a loaded server get equal shares?"
    figure, all_axes = new_figure(question, sweep, min(len(server_scores), 1))
    for axes in all_axes:
        rows = by_name(server_scores, "target")
        draw_scores(axes, rows, "leb")
        name_ticks(axes.xaxis, list(rows["target"]))
        axes.set_xlabel(f"Target ({len(rows):,} in all)")
    return finish(figure)
