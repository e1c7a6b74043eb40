"""The time series against the clock, and the distributions of bandwidths, intervals and lengths."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.base.units import counted
from burstlab.plotting.axes import EAB_LABEL, cdf, in_rate_unit
from burstlab.plotting.canvas import colour, finish, new_figure, starts_a_row
from burstlab.plotting.dates import days, time_axis
from burstlab.plotting.names import tail
from burstlab.plotting.selection import counted_in
from burstlab.plotting.style import GREY

_MARKS = "os^DvP"


def _latest_run(axes: Axes, samples: pd.DataFrame) -> None:
    """The latest, since one that was picked for its dips would overstate them."""
    last = samples.loc[samples["day"].idxmax()]
    run = samples[(samples["job"] == last["job"]) & (samples["run"] == last["run"])]
    targets, size = list(run.groupby("target")), 3 if len(run) < 100 else 1.8
    for number, (mark, (target, rows)) in enumerate(zip(_MARKS, targets, strict=False)):
        for _, series in rows.groupby("series"):
            style = {"color": colour(number), "ms": size, "lw": 0.8, "label": f" {tail(target)}"}
            axes.plot(series["day"], series["rate"], f"{mark}-", **style)  # type: ignore[arg-type]
    some = f", {len(_MARKS)} of its {len(targets)} targets" if len(targets) > len(_MARKS) else ""
    axes.set_title(f"The latest run{some}")
    time_axis(axes, run["day"].min(), run["day"].max(), 0.01)


def _every_series(axes: Axes, samples: pd.DataFrame) -> None:
    series = samples.groupby("series")
    day, rates, many = series["day"].first(), series["rate"], series.ngroups > 200
    low, high = rates.quantile(0.05), rates.quantile(0.95)
    axes.vlines(day, low, high, color=GREY, alpha=0.5, lw=0.4 if many else 0.9)
    axes.plot(day, rates.median(), "o", color=GREY, ms=1.8 if many else 3.5, mew=0)
    followed = f"{series.ngroups:,} series on {counted(samples['target'].nunique(), 'target')}"
    axes.set_title(f"All {followed}: the median, and the middle 90 %")
    time_axis(axes, samples["day"].min(), samples["day"].max(), 0.02)


def draw(time_series: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    question = "How do single targets vary over time?"
    sweep, panels = counted_in(instances, "time_series"), 5 if len(time_series) else 0
    figure, all_axes = new_figure(question, sweep, panels, True, row_in=2.0, wide=2)
    if not all_axes:
        return figure
    rates = in_rate_unit(time_series["bytes_per_s"], "Bandwidth")
    samples = time_series.assign(day=days(time_series["start"]), rate=rates.values)
    for axes, fill in zip(all_axes, (_latest_run, _every_series), strict=False):
        fill(axes, samples)
        axes.set(ylabel=rates.label, ylim=(0, None))
    lengths = samples.groupby("series")["lasts_s"].sum()
    unit, scale = ("min", 60) if lengths.median() > 120 else ("s", 1)
    has_eab = samples["eab"].notna().all()
    intervals = samples["lasts_s"][~samples["last"].astype(bool)]
    distributions = {
        "Samples": (EAB_LABEL, 100 * samples["eab"]) if has_eab else (rates.label, rates.values),
        "Intervals": ("Time between a target's samples (s)", intervals),
        "Series": (f"Length ({unit})", lengths / scale),
    }
    for axes, (title, (label, values)) in zip(all_axes[2:], distributions.items(), strict=True):
        cdf(axes, values, color=GREY)
        axes.set(title=f"{title} ({len(values):,})", xlabel=label, ylim=(0, 102))
        axes.set_xlim(0, 1.1 * np.nanquantile(values, 0.999))
        if starts_a_row(axes):
            axes.set_ylabel("Share at or below (%)")
    return finish(figure)
