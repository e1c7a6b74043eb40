"""Each target against its peers, job by job."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from burstlab.machine.topology.numbering import in_order
from burstlab.plotting.canvas import new_figure
from burstlab.plotting.names import name_ticks
from burstlab.topics.variation.score_file import scored

_MOST_COLUMNS, _MOST_ROWS = 40, 400
_SCALE = 40


def _columns(targets_in_job: NDArray[np.int_], targets: int) -> NDArray[np.int_]:
    """Each job's column. Jobs share one if there are many, or if each saw only a few targets."""
    enough = max(targets / 2, targets_in_job.sum() / _MOST_COLUMNS)
    return np.unique((targets_in_job.cumsum() - targets_in_job) // enough, return_inverse=True)[1]


def draw(target_history: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    names = in_order(list(target_history["target"].unique()))
    height_in = min(2.4 + len(names) / 40, 6.5)
    question = "Which targets were slow, and when?"
    figure, all_axes = new_figure(question, scored(instances), min(len(names), 1), row_in=height_in)
    for axes in all_axes:
        job, starts = pd.factorize(target_history["start"] + target_history["job"], sort=True)
        column_of = _columns(np.bincount(job), len(names))
        targets_each = math.ceil(len(names) / _MOST_ROWS)
        row = pd.Index(names).get_indexer(target_history["target"])
        cells = target_history["effect"].groupby([row, column_of[job]]).median().unstack()
        # Where targets have to share a row, the slowest shows.
        cells = cells.groupby(cells.index // targets_each).min()
        image = axes.imshow(
            100 * cells.to_numpy(float),
            cmap=colormaps["RdBu"].with_extremes(bad="#c8c8c8"),
            vmin=-_SCALE,
            vmax=_SCALE,
            aspect="auto",
            interpolation="nearest",
            extent=(-0.5, cells.shape[1] - 0.5, len(cells) * targets_each - 0.5, -0.5),
        )
        name_ticks(axes.yaxis, names, most=21)
        ticks = np.unique(np.linspace(0, column_of[-1], 6).round().astype(int))
        firsts = starts[np.searchsorted(column_of, ticks)]
        axes.set_xticks(ticks, [f"{time[:10]}\n{time[11:19]}" for time in firsts], fontsize=8)
        axes.grid(visible=False)
        merged = f", as medians in {cells.shape[1]} columns" if cells.shape[1] < len(starts) else ""
        axes.set_xlabel(f"{len(starts):,} jobs in order{merged} (UTC)")
        slowest = f" (the slowest of every {targets_each})" if targets_each > 1 else ""
        axes.set_ylabel(f"Target{slowest}")
        figure.colorbar(image, label="Against peers (%); grey is no data", extend="both", aspect=30)
    return figure
