"""The distribution of bandwidth in the dense, middle and sparse thirds of the node sets."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import cdf
from burstlab.plotting.canvas import LINES, colour, finish
from burstlab.plotting.density import panels

_UNITS = {"distance": "hops", "routers": "routers"}


def draw(locality_samples: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    question = "How does bandwidth differ between dense and sparse sets?"
    figure, found = panels(question, locality_samples, instances[instances["role"] == "probe"])
    for panel in found:
        bounds = panel.density.groupby(panel.sets).first().quantile([1 / 3, 2 / 3])
        third = sum(panel.density > bound for bound in bounds)
        for number, density in panel.density.groupby(third):
            span = " to ".join(dict.fromkeys(f"{it:.3g}" for it in (density.min(), density.max())))
            style = {"color": colour(number), "linestyle": LINES[number]}
            cdf(
                panel.axes,
                panel.speed[density.index],
                label=f"{span} {_UNITS[panel.measure]}",
                **style,
            )
        panel.axes.set(xlabel=panel.speed_label, xlim=(0, None), ylim=(0, 1.35), yticks=[0, 0.5, 1])
        if len(panel.density):
            panel.axes.legend(loc="upper left", fontsize=7.5)
    return finish(figure, shared_y_label="Share of instances at or below", legend=False)
