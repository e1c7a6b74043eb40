"""PEB by hour and by weekday, and each against the rest."""

from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.scores import SCORE_LABELS
from burstlab.plotting.style import GREY

_CYCLES = {"hour_of_day": "Hour", "day_of_week": "Day"}
_TOO_FEW = "Too few jobs to compare"


def draw(calendar: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    by_cycle = calendar.groupby("cycle", sort=False)
    cycles = [rows for _, rows in by_cycle if (rows["jobs"] > 0).sum() > 1]
    writes = instances[instances["counted"].astype(bool) & (instances["direction"] == "write")]
    kinds = [kind for kind in ("peb_median", "ratio") if calendar[kind].notna().any()]
    question = "Does speed follow the clock or the week?"
    panels = list(product(kinds, cycles))
    figure, all_axes = new_figure(question, writes, len(panels), columns=len(cycles), row_in=2.2)
    for axes, (kind, rows) in zip(all_axes, panels, strict=False):
        if kind == "peb_median":
            for number, summary in enumerate(("median", "mean")):
                pebs, label = 100 * rows[f"peb_{summary}"], summary.capitalize()
                axes.plot(rows["slot"], pebs, "os"[number], color=colour(number), ms=4, label=label)
            axes.set(ylabel=SCORE_LABELS["peb"], ylim=(0, 100))
        else:
            value, low, high = (100 * (rows[f"ratio{end}"] - 1) for end in ("", "_low", "_high"))
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.vlines(rows["slot"], low, high, color=colour(2))
            axes.plot(rows["slot"], value, "D", color=colour(2), ms=3.5)
            axes.set_ylabel("Bandwidth against the other times (%)")
            axes.set_ylim(max(axes.get_ylim()[0], -100), min(axes.get_ylim()[1], 100))
            if value.isna().all():
                axes.text(0.5, 0.7, _TOO_FEW, ha="center", transform=axes.transAxes)
        ticks = rows[:: 3 if len(rows) > 7 else 1]
        axes.set_xticks(ticks["slot"], ticks["label"].str[: 2 if len(rows) > 7 else 3])
        axes.grid(axis="x", visible=False)
        name = _CYCLES[rows["cycle"].iloc[0]]
        axes.set(xlabel=f"{name} ({rows['timezone'].iloc[0]})", xlim=(-0.6, len(rows) - 0.4))
    return finish(figure)
