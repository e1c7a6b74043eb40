"""POSIX calls by size, for all jobs and for the top projects."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from burstlab.plotting.canvas import starts_a_row
from burstlab.topics.darshan.figures.shared import TOP, job_figure, name_rows, short
from burstlab.topics.darshan.format import SIZE_BINS

_LABELS = [name.replace("_PLUS", "+").replace("_", " to ") for name in SIZE_BINS]


def draw(access_sizes: pd.DataFrame, projects: pd.DataFrame, jobs: pd.DataFrame) -> Figure:
    calls = access_sizes.groupby("project")[["reads", "writes"]].sum().sum(axis=1)
    top = [name for name in projects["project"] if calls[name]][:TOP]
    question = "How large are reads and writes?"
    figure, all_axes = job_figure(question, jobs, 2 if top else 0, row_in=1.2 + 0.25 * len(top))
    for axes, direction in zip(all_axes, ("reads", "writes"), strict=False):
        table = access_sizes.pivot(index="project", columns="size", values=direction)
        table = table[SIZE_BINS]
        counts = np.vstack([table.sum(), table.loc[top]]).astype(float)
        shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            if share:
                text = f"{share:.0f}" if share >= 1 else "<1"
                shade = "white" if share > 55 else "black"
                axes.text(column, row, text, ha="center", va="center", size="x-small", color=shade)
        name_rows(axes, ["All", *map(short, top)])
        axes.tick_params(labelleft=starts_a_row(axes))
        axes.set_xticks(range(len(_LABELS)), _LABELS)
        axes.grid(visible=False)
        axes.set(
            title=f"{counts[0].sum():,.0f} {direction} (% of each row)",
            xlabel="Size of a call (bytes)",
        )
    return figure
