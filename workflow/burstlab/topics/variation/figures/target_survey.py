"""Each target's bandwidth in the survey."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import in_rate_unit
from burstlab.plotting.canvas import colour, finish, new_figure
from burstlab.plotting.names import by_name, name_ticks
from burstlab.plotting.selection import counted_in


def draw(target_survey: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "target_survey")
    writes = sweep[sweep["direction"] == "write"]
    figure, all_axes = new_figure("How fast was each target?", writes, min(len(target_survey), 1))
    table = by_name(target_survey, "target")
    places, few = range(len(table)), len(table) <= 100
    for axes in all_axes:
        rates = in_rate_unit(table["bytes_per_s"], "Write bandwidth")
        low, high = (
            table[f"{end}_job_bytes_per_s"] / rates.unit_bytes for end in ("lowest", "highest")
        )
        axes.vlines(places, low, high, color=colour(0), alpha=0.45, linewidth=1.5 if few else 0.3)
        axes.plot(places, rates.values, "o", color=colour(0), ms=5 if few else 1.5)
        name_ticks(axes.xaxis, list(table["target"]), most=24)
        axes.set(xlabel="Target", ylabel=rates.label, ylim=(0, None))
    return finish(figure)
