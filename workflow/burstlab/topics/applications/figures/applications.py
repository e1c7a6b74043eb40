"""Measured against predicted output time."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.axes import plain_numbers
from burstlab.plotting.canvas import finish, new_figure
from burstlab.plotting.style import BLUE, GREEN, GREY, RED

_MARKS = {
    "agrees": ("As predicted", "o", BLUE),
    "slower": ("Slower", "^", RED),
    "faster": ("Faster", "v", GREEN),
    "unknown": ("Unknown", "o", "#8c8c8c"),
}


def draw(applications: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    shown = applications.dropna(subset="predicted_s")
    used = instances[instances["counted"].astype(bool) & (instances["role"] != "probe")]
    groups = list(shown.groupby("application"))
    question = "Do outputs take as long as the probes predict?"
    figure, all_axes = new_figure(question, used, len(groups), columns=min(len(groups), 3))
    for axes, (name, rows) in zip(all_axes, groups, strict=True):
        ends = rows.filter(regex=r"^(predicted|measured)_s$").stack()
        span = ends.min() / 2.5, ends.max() * 2.5
        axes.plot(span, span, color=GREY, linewidth=0.8)
        for verdict, (label, marker, shade) in _MARKS.items():
            if len(some := rows[rows["verdict"] == verdict]):
                x, y = some["predicted_s"], some["measured_s"]
                axes.hlines(y, some["predicted_s_low"], some["predicted_s_high"], shade, lw=0.8)
                axes.vlines(x, some["measured_s_low"], some["measured_s_high"], shade, lw=0.8)
                face = "white" if verdict == "unknown" else shade
                axes.plot(x, y, marker, color=shade, mfc=face, ms=5, label=label)
        title = f"{name} (kernel)" if rows["role"].iloc[0] == "kernel" else name
        axes.set(xscale="log", yscale="log", xlim=span, ylim=span, title=title)
        axes.set_xlabel("Predicted time (s)")
        plain_numbers(axes.xaxis, axes.yaxis)
    return finish(figure, shared_y_label="Measured time (s)")
