"""Each target against its peers, job by job."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from burstlab.figures.canvas import new_figure
from burstlab.figures.names import name_ticks, scored
from burstlab.topology.numbering import in_order

_MOST_COLUMNS, _MOST_ROWS = 200, 400
_SCALE = 40


def draw(target_history: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    names = in_order(list(target_history["target"].unique()))
    height_in = min(2.4 + len(names) / 40, 6.5)
    question = "Which targets were slow, and when?"
    figure, all_axes = new_figure(question, scored(instances), min(len(names), 1), row_in=height_in)
    for axes in all_axes:
        job, starts = pd.factorize(target_history["start"] + target_history["job"], sort=True)
        jobs_each, targets_each = (
            math.ceil(len(starts) / _MOST_COLUMNS),
            math.ceil(len(names) / _MOST_ROWS),
        )
        row = pd.Index(names).get_indexer(target_history["target"])
        cells = target_history["effect"].groupby([row, job // jobs_each]).median().unstack()
        # Where targets have to share a row, the slowest shows.
        cells = cells.groupby(cells.index // targets_each).min()
        image = axes.imshow(
            100 * cells.to_numpy(float),
            cmap=colormaps["RdBu"].with_extremes(bad="#c8c8c8"),
            vmin=-_SCALE,
            vmax=_SCALE,
            aspect="auto",
            interpolation="nearest",
            extent=(-0.5, cells.shape[1] * jobs_each - 0.5, len(cells) * targets_each - 0.5, -0.5),
        )
        name_ticks(axes.yaxis, names, most=21)
        ticks = np.unique(np.linspace(0, len(starts) - 1, 6).round().astype(int))
        axes.set_xticks(
            ticks, [f"{starts[it][:10]}\n{starts[it][11:19]}" for it in ticks], fontsize=8
        )
        axes.grid(visible=False)
        merged = f", {jobs_each} to a column" * (jobs_each > 1)
        axes.set_xlabel(f"{len(starts):,} jobs in order{merged} (UTC)")
        axes.set_ylabel("Target" + f" (the slowest of every {targets_each})" * (targets_each > 1))
        figure.colorbar(
            image,
            label="Bandwidth against peers (%); grey is not measured",
            extend="both",
            aspect=30,
        )
    return figure
