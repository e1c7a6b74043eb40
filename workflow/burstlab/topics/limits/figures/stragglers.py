"""The distribution of the gains from dropping stragglers."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from burstlab.plotting.canvas import LINES, colour, finish, new_figure
from burstlab.plotting.selection import counted_in, kinds

_GAINS = {
    "gain_drop_1": "The slowest",
    "gain_drop_2": "The two slowest",
    "gain_drop_all": "All",
    "gain_proven": "Proven gain",
}
_LINEAR_UP_TO = 10


def draw(instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "many_pairs")
    sweep = sweep[sweep["writers"] > 1]
    panels = kinds(sweep)
    figure, all_axes = new_figure("What would dropping the stragglers gain?", sweep, len(panels))
    for axes, (title, rows) in zip(all_axes, panels, strict=True):
        for number, (column, label) in enumerate(_GAINS.items()):
            # Two pairs have only one straggler, but the curves must cover the same instances.
            gains = 100 * rows[column].fillna(rows["gain_drop_all"])
            axes.ecdf(gains, color=colour(number), linestyle=LINES[number], label=label)
        axes.set_xscale("symlog", linthresh=_LINEAR_UP_TO, linscale=0.5, subs=range(2, 10))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.set_xlim(0, max(axes.get_xlim()[1], 100))
        axes.set_xlabel(f"Gain in aggregate bandwidth (%; logarithmic above {_LINEAR_UP_TO})")
        axes.set(title=title, ylabel="Share of instances at or below (%)")
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0, ""))
    return finish(figure, "Stragglers dropped")
