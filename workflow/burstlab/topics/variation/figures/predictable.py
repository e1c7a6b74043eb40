"""What avoiding the targets that had been slow would have gained."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.style import GREY
from burstlab.topics.variation.score_file import scored

_MEASURES = {"moved": "A write moved off them", "instance": "A whole instance"}


def draw(predictable: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    question = "What would avoiding slow targets have gained?"
    figure, all_axes = new_figure(question, scored(instances), min(len(predictable), 1), row_in=1.8)
    memories = list(predictable["memory"].unique())
    for axes in all_axes:
        axes.axvline(0, color=GREY, linewidth=0.8)
        for number, (measure, label) in enumerate(_MEASURES.items()):
            rows = predictable[predictable["measure"] == measure]
            places = rows["memory"].map(memories.index) + 0.24 * number - 0.12
            value, low, high = (100 * (rows[f"ratio{end}"] - 1) for end in ("", "_low", "_high"))
            axes.hlines(places, low, high, color=colour(number), linewidth=0.8)
            own = (100 * (rows[end] - 1) for end in ("alone_low", "alone_high"))
            axes.hlines(places, *own, color=colour(number), linewidth=2.5)
            axes.plot(value, places, "os"[number], color=colour(number), label=label)
        axes.set_yticks(range(len(memories)), [memory.capitalize() for memory in memories])
        axes.grid(axis="y", visible=False)
        axes.set(xlabel="Gain in bandwidth in later jobs (%)", ylabel="Each target judged by")
        axes.set_ylim(len(memories) - 0.5, -0.5)
    return finish(figure)
