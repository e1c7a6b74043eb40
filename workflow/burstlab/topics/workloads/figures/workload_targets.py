"""Each target against the median one."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import counted
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.names import by_name, name_points, name_ticks
from burstlab.plotting.style import BLUE, GREY, ORANGE, RED
from burstlab.stats.workload_rates import heaviest

_VERDICTS = {
    "normal": ("Like the others", BLUE, "o"),
    "too_few": ("Not settled", ORANGE, "s"),
    "slow": ("Slow", RED, "v"),
}
_MOST_PANELS, _MOST_NAMED = 6, 3


def draw(workload_targets: pd.DataFrame) -> Figure:
    rows = heaviest(workload_targets).dropna(subset="effect").fillna({"server": ""})
    groups = list(rows.groupby(["kind", "workload", "operation", "setting"]))[::-1][:_MOST_PANELS]
    footer = f"{counted(rows['name'].nunique(), 'target')}, each in up to " + counted(
        int(rows["jobs"].max()) if len(rows) else 0, "job"
    )
    question = "Do the targets keep up with each other?"
    figure, panels = new_figure(
        question, rows, len(groups), columns=1, row_in=1.8, footer=f"{footer}."
    )
    for axes, ((kind, workload, operation, _), own) in zip(panels, groups, strict=False):
        own = by_name(own)
        own = own.iloc[pd.factorize(own["server"])[0].argsort(kind="stable")].reset_index(drop=True)
        many = len(own) > 100
        axes.axhline(0, color=GREY, linewidth=0.8)
        for verdict, (label, ink, marker) in _VERDICTS.items():
            if len(part := own[own["verdict"] == verdict]):
                ends = 100 * part["effect_low"], 100 * part["effect_high"].clip(upper=1)
                axes.vlines(part.index, *ends, color=ink, linewidth=0.3 if many else 1, alpha=0.5)
                axes.plot(
                    part.index,
                    100 * part["effect"],
                    marker,
                    c=ink,
                    ms=2 if many else 5,
                    label=label,
                )
        worst = own[(own["verdict"] == "slow") & many].nsmallest(_MOST_NAMED, "effect")
        name_points(axes, zip(worst["name"], worst.index, 100 * worst["effect"], strict=True))
        name_ticks(axes.xaxis, list(own["name"]))
        axes.set(title=f"{workload} {operation}: {kind}s", ylabel="Rate against the median (%)")
        axes.set_xlim(-0.5 - len(own) / 100, 1.01 * len(own) - 0.5)
    return finish(figure)
