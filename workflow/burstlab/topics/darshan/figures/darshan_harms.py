"""The hours that jobs spend on each harm, and those at stake."""

import pandas as pd
from matplotlib.figure import Figure

from burstlab.base.units import counted
from burstlab.plotting.canvas import colour, finish
from burstlab.plotting.style import ink
from burstlab.topics.darshan.figures.shared import job_figure, name_rows
from burstlab.topics.darshan.wording import hours


def draw(harms: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    question = "Which harms cost the jobs the most?"
    remark = "Harms overlap, so their hours do not add up."
    figure, all_axes = job_figure(question, jobs, int(harms["hours_met"].sum() > 0), remark)
    harms = harms[harms["logs"] > 0].reset_index()
    for axes in all_axes:
        met, costed = harms["hours_met"].fillna(0), harms["hours_costed"].fillna(0)
        if costed.any():
            axes.barh(harms.index, costed, 0.6, color=colour(0), alpha=0.3, label="Met, and costed")
            stakes = harms.dropna(subset="at_stake")
            axes.barh(stakes.index, stakes["at_stake"], 0.3, color=colour(0), label="At stake")
            axes.hlines(stakes.index, stakes["at_stake_low"], stakes["at_stake_high"], ink())
        if (met > costed).any():
            label = "Met, but not costed"
            axes.barh(harms.index, met - costed, 0.6, costed, color="#c8c8c8", label=label)
        names = harms["harm"].str.replace("_", " ").str.capitalize()
        logs = [counted(number, "log") for number in harms["logs"]]
        name_rows(axes, [f"{name} ({number})" for name, number in zip(names, logs, strict=True)])
        axes.bar_label(axes.barh(harms.index, met, 0), list(map(hours, met)), padding=3)
        axes.set(xlabel=harms["unit"].iloc[0].capitalize(), xlim=(0, 1.15 * met.max()))
    return finish(figure)
