"""Each component's bandwidth against its peers, with its verdict."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.names import by_name, name_points, name_ticks
from burstlab.plotting.style import BLUE, GREY, ORANGE, PINK, RED
from burstlab.topics.variation.score_file import of_reads, scored

_VERDICTS = {
    "too_few": ("Too few data", "#999999", "."),
    "untested": ("Not loaded enough", GREY, "P"),
    "normal": ("Normal", BLUE, "o"),
    "confounded": ("Confounded", PINK, "D"),
    "inherited": ("Behind a slow server", ORANGE, "s"),
    "slow": ("Slow", RED, "v"),
}
_MOST_NAMED = 6


def draw(components: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    reads = of_reads(components[components["kind"] == "target"]).assign(panel="targets, reading")
    compared = pd.concat([components.assign(panel=components["kind"] + "s"), reads])
    compared = compared.dropna(subset="effect")
    kinds = [(kind, by_name(rows)) for kind, rows in compared.groupby("panel", sort=False)]
    question = "Is any component slower than its peers?"
    figure, all_axes = new_figure(question, scored(instances), len(kinds), columns=1, row_in=2.2)
    for axes, (kind, rows) in zip(all_axes, kinds, strict=False):
        rows = rows.assign(place=range(len(rows)))
        percents = 100 * rows[["effect", "effect_low", "effect_high"]].astype(float)
        effect, low, high = (percents[column] for column in percents)
        axes.axhline(0, color=GREY, linewidth=0.8)
        for verdict, (label, shade, marker) in _VERDICTS.items():
            if not (which := rows["verdict"] == verdict).any():
                continue
            places, many = rows["place"][which], which.sum() > 100
            if which.sum() <= 2000:
                axes.vlines(
                    places, low[which], high[which], shade, lw=0.3 if many else 1, alpha=0.6
                )
            style = {"ms": 2 if many else 4.5, "mew": 0, "rasterized": which.sum() > 2000}
            axes.plot(places, effect[which], marker, color=shade, label=label, **style)
        worst = rows[rows["verdict"] == "slow"].nsmallest(_MOST_NAMED, "effect")
        name_points(axes, zip(worst["name"], worst["place"], 100 * worst["effect"], strict=True))
        # A few wide intervals must not flatten the rest.
        bottom = min(effect.min(), np.nan_to_num(low.quantile(0.05)), -15)
        top = max(effect.quantile(0.999), np.nan_to_num(high.median()), 10)
        name_ticks(axes.xaxis, list(rows["name"]))
        axes.set(title=f"{len(rows):,} {kind}", ylabel="Bandwidth against peers (%)")
        axes.set_xlim(-0.5 - len(rows) / 100, 1.01 * len(rows) - 0.5)
        axes.set_ylim(1.5 * bottom, 1.25 * top)
    return finish(figure, "Verdict")
