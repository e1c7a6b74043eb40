"""Each target's bandwidth in the survey."""

import math

import pandas as pd
from matplotlib.figure import Figure

from burstlab.figures.canvas import colour, counted_in, finish, new_figure
from burstlab.units import MIB

_MOST_LABELS = 24


def _numbers_padded(names: pd.Series) -> pd.Series:
    """So that disk2 comes before disk10. Lustre's names are in hex, and padded already."""
    if names.str.fullmatch("OST[0-9a-f]{4}").all():
        return names
    return names.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True)


def draw(target_survey: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    sweep = counted_in(instances, "target_survey")
    figure, all_axes = new_figure("How fast was each target?", sweep[sweep["direction"] == "write"])
    table = target_survey.sort_values("target", key=_numbers_padded)
    places, few = range(len(table)), len(table) <= 100
    for axes in all_axes:
        low, high = (table[f"{end}_job_bytes_per_s"] / MIB for end in ("lowest", "highest"))
        axes.vlines(places, low, high, color=colour(4), linewidth=1.5 if few else 0.3)
        axes.plot(places, table["bytes_per_s"] / MIB, "o", color=colour(0), ms=5 if few else 1.5)
        step = math.ceil(len(table) / _MOST_LABELS)
        labels = [name if len(name) <= 16 else f"…{name[-15:]}" for name in table["target"][::step]]
        axes.set_xticks(places[::step], labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.grid(axis="x", visible=False)
        axes.set(xlabel="Target", ylabel="Write bandwidth (MiB/s)", ylim=(0, None))
    return finish(figure)
