"""Performance against one attribute, where their correlation is most significant."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.dates import days
from burstlab.plotting.names import shortened
from burstlab.plotting.style import PALETTE, ink
from burstlab.topics.history.figures import shared as year
from burstlab.topics.history.format import ATTRIBUTES


def draw(
    observations: pd.DataFrame, correlations: pd.DataFrame, correlations_overall: pd.DataFrame
) -> Figure:
    question = "How closely does performance go with an attribute?"
    regions = year.significant(correlations)
    candidates = regions if len(regions) else correlations_overall
    if candidates.empty:
        return year.history_figure(question, observations, 0)[0]
    best = candidates.loc[candidates["p_value"].idxmin()]
    ends_included = "left" if len(regions) else "both"
    inside = observations["start"].between(best["start"], best["end"], ends_included)
    rows = observations[inside & (observations["system"] == best["system"])]
    rows = rows.dropna(subset=["fraction_of_peak", best["attribute"]])
    remark = "" if best["significant"] else "The correlation is not significant."
    figure, (in_time, scatter) = year.history_figure(question, rows, 2, remark, share_y=True)
    x, y = rows[best["attribute"]], rows["fraction_of_peak"]
    # In colours, since the difference between two probes can pass for a correlation.
    for number, (probe, own) in enumerate(rows.groupby("probe")):
        shade, label = colour(number), f" {shortened(probe, 24)}"
        for axes, values in ((in_time, days(own["start"])), (scatter, own[best["attribute"]])):
            axes.plot(values, own["fraction_of_peak"], "o", ms=3.5, mew=0, color=shade, label=label)
    year.date_axis(in_time, *year.whole_days(rows), best["system"], most=5)
    year.label_dates(in_time)
    in_time.set_ylim(0, 1.03)
    in_time.set_title(f"{best['start'][:10]} to {best['end'][:10]}", loc="left")
    ends = np.array([x.min(), x.max()])
    slope = best["r"] * y.std() / x.std()
    scatter.plot(ends, y.mean() + slope * (ends - x.mean()), "--", color=ink(), lw=1)
    scatter.set_xlabel(ATTRIBUTES[best["attribute"]].label)
    scatter.set_title(f"R = {best['r']:.3f}, p = {best['p_value']:.2g}", loc="left")
    return finish(figure, None, year.FRACTION, legend=1 < rows["probe"].nunique() <= len(PALETTE))
