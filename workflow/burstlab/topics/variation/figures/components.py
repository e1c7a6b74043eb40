"""Each component's bandwidth against its peers, with its verdict."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.topics.variation.score_file import of_reads, scored

_VERDICTS = {
    "too_few": ("Too few data", "#999999", "."),
    "untested": ("Not loaded enough", colour(2), "o"),
    "normal": ("Normal", colour(0), "o"),
    "confounded": ("Confounded", colour(3), "D"),
    "inherited": ("Inherited", colour(1), "s"),
    "slow": ("Slow", colour(5), "v"),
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
        axes.axhline(0, color="#555555", linewidth=0.8)
        for verdict, (label, ink, marker) in _VERDICTS.items():
            if not (which := rows["verdict"] == verdict).any():
                continue
            places, many = rows["place"][which], which.sum() > 100
            if which.sum() <= 2000:
                axes.vlines(places, low[which], high[which], ink, lw=0.3 if many else 1, alpha=0.6)
            style = {"ms": 2 if many else 4.5, "mew": 0, "rasterized": which.sum() > 2000}
            axes.plot(places, effect[which], marker, color=ink, label=label, **style)
        slow = rows[rows["verdict"] == "slow"]
        for turn, row in enumerate(slow.itertuples() if len(slow) <= _MOST_NAMED else ()):
            share = row.place / len(rows)  # Neighbours' names go to different sides.
            side, align = (-1, "right") if share > (0.85 if turn % 2 else 0.15) else (1, "left")
            dot, offset = (row.place, 100 * row.effect), (4 * side, -9 - 9 * (turn // 2 % 2))
            axes.annotate(row.name[-16:], dot, offset, textcoords="offset points", ha=align, size=8)
        # A few wide intervals must not flatten the rest.
        bottom = min(effect.min(), np.nan_to_num(low.quantile(0.05)), -15)
        top = max(effect.quantile(0.999), np.nan_to_num(high.median()), 10)
        name_ticks(axes.xaxis, list(rows["name"]))
        axes.set(title=f"{len(rows):,} {kind}", ylabel="Against peers (%)")
        axes.set_xlim(-0.5 - len(rows) / 100, 1.01 * len(rows) - 0.5)
        axes.set_ylim(1.5 * bottom, 1.25 * top)
    return finish(figure, "Verdict")
