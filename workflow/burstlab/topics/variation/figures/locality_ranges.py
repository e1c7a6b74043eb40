"""The distribution of bandwidth in the dense, middle and sparse thirds of the node sets."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import cdf
from burstlab.plotting.canvas import LINES, colour, finish
from burstlab.plotting.density import density_panels

_UNITS = {"distance": "hops", "routers": "routers"}


def draw(locality_samples: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    question = "How does bandwidth differ between dense and sparse sets?"
    probes = instances[instances["role"] == "probe"]
    figure, panels = density_panels(question, locality_samples, probes)
    for axes, measure, speed_label, rows in panels:
        bounds = rows.groupby("set")[measure].first().quantile([1 / 3, 2 / 3])
        for number, third in rows.groupby(sum(rows[measure] > bound for bound in bounds)):
            ends = dict.fromkeys(f"{end:.3g}" for end in third[measure].agg(["min", "max"]))
            label = f"{' to '.join(ends)} {_UNITS[measure]}"
            cdf(axes, third["speed"], label=label, color=colour(number), linestyle=LINES[number])
        axes.set(xlabel=speed_label, xlim=(0, None), ylim=(0, 145), yticks=[0, 50, 100])
        if len(rows):
            axes.legend(loc="upper left", labelspacing=0.2, borderaxespad=0)
    return finish(figure, shared_y_label="Share of instances at or below (%)", legend=False)
