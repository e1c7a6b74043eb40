"""Interfaces and sharing by job size."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from burstlab.plotting.canvas import colour
from burstlab.topics.darshan.figures.shared import job_figure
from burstlab.topics.darshan.format import INTERFACE_NAMES, SHARING

_NAMES = INTERFACE_NAMES | {kind: kind.replace("_", " ").capitalize() for kind in SHARING}
_ASPECTS, _LARGEST = ("interface", "sharing"), 65536


def _label(first: int, last: int, logs: int) -> str:
    def short(number: int) -> str:
        return f"{number // 1024}K" if number >= 1024 else str(number)

    size = "1" if last == 1 else f">{short(_LARGEST)}" if first > _LARGEST else f"≤{short(last)}"
    return f"{size}\n({logs:,})"


def _bars(axes: Axes, shares: pd.DataFrame, labels: list[str], stacked: bool) -> None:
    places, below = np.arange(len(shares)), np.zeros(len(shares))
    width = 0.7 if stacked else 0.8 / shares.shape[1]
    for number, kind in enumerate(shares):
        shift = 0 if stacked else (number - (shares.shape[1] - 1) / 2) * width
        heights = 100 * shares[kind].fillna(0).to_numpy()
        axes.bar(places + shift, heights, width, below, color=colour(number), label=_NAMES[kind])
        below = below + heights * stacked
    axes.set_xticks(places, labels)
    axes.set(ylim=(0, 100), xlim=(-0.6, len(places) - 0.4), xlabel="Processes of the job (logs)")
    axes.grid(axis="x", visible=False)


def draw(job_sizes: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    question = "How do interfaces and sharing change with job size?"
    figure, all_axes = job_figure(question, jobs, 4 if job_sizes["logs"].any() else 0, columns=2)
    sizes = job_sizes[["processes_from", "processes_to", "logs_of_size"]].drop_duplicates()
    labels = [_label(*size) for size in sizes.itertuples(index=False)]
    table = job_sizes.assign(
        used=job_sizes["logs"] / job_sizes["logs_of_size"],
        moved=job_sizes["read_bytes"] + job_sizes["written_bytes"],
    )
    for left, right, aspect in zip(all_axes[::2], all_axes[1::2], _ASPECTS, strict=False):
        rows = table[table["aspect"] == aspect]
        used, moved = (
            rows.pivot(index="processes_from", columns="kind", values=column)[rows["kind"].unique()]
            for column in ("used", "moved")
        )
        _bars(left, used, labels, False)
        _bars(right, moved.div(moved.sum(axis=1), axis=0), labels, True)
        left.set_ylabel("Logs with such files (%)")
        right.set_ylabel("Share of the bytes (%)")
        left.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)
    return figure
