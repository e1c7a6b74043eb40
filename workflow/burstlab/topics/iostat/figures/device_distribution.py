"""The distribution of throughput, and idle periods by length."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import rate_unit
from burstlab.plotting.canvas import LINES, colour
from burstlab.topics.iostat.figures.shared import length_label, new_device_figure

_RATES = {"Read": "read_bytes_per_s", "Written": "write_bytes_per_s", "Both": "total_bytes_per_s"}


def draw(
    device_distribution: pd.DataFrame, idle_lengths: pd.DataFrame, device_summary: pd.DataFrame
) -> Figure:
    question, panels = "How bursty is the devices' traffic?", 0 if device_distribution.empty else 2
    figure, axes = new_device_figure(question, device_summary, panels)
    if not axes:
        return figure
    left, right = axes
    unit, unit_name = rate_unit(device_distribution["total_bytes_per_s"].max())
    shares = 100 * device_distribution["share_of_time"]
    for number, (name, column) in enumerate(_RATES.items()):
        rates, dashes = device_distribution[column] / unit, LINES[(number + 1) % 3]
        left.step(
            rates,
            shares,
            where="pre",
            color=colour(number),
            ls=dashes,
            label=name,
            zorder=5 - number,
        )
    threshold = device_summary["idle_below_bytes_per_s"].iloc[0] / unit
    left.axvspan(0, threshold, color="#d4d4d4", lw=0, label="Idle")
    left.set(
        xlabel=f"Throughput ({unit_name})", ylabel="Share of time at or below (%)", ylim=(0, 102)
    )
    left.legend(loc="lower right")
    labels = map(length_label, idle_lengths["over_s"], idle_lengths["up_to_s"])
    right.barh(list(labels), 100 * idle_lengths["share_of_time"], color=colour(2))
    right.invert_yaxis()
    right.set(xlabel="Share of time (%)", ylabel="Length of idle period", xlim=(0, None))
    return figure
