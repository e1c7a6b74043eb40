"""Each target against its peers, job by job, grouped by server."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from burstlab.base.units import DAY_S
from burstlab.plotting.canvas import new_figure
from burstlab.plotting.dates import columns_take_notes, days
from burstlab.plotting.names import by_server, name_ticks, server_edges, server_ticks, tail
from burstlab.plotting.scales import name_places
from burstlab.plotting.style import is_narrow
from burstlab.topics.variation.score_file import scored

_MOST_COLUMNS, _MOST_ROWS, _MOST_PANELS = 40, 400, 4
_MOST_NAMES = 50
_SCALE = 40


def _columns(targets_in_job: NDArray[np.int_], targets: int) -> NDArray[np.int_]:
    """Each job's column. Jobs share one if there are many, or if each saw only a few targets."""
    enough = max(targets / 2, targets_in_job.sum() / _MOST_COLUMNS)
    return np.unique((targets_in_job.cumsum() - targets_in_job) // enough, return_inverse=True)[1]


def _in_panels(targets: pd.DataFrame) -> list[pd.DataFrame]:
    """Split a large machine into panels side by side, between servers where there are several."""
    count = 1 if is_narrow() else min(math.ceil(len(targets) / _MOST_ROWS), _MOST_PANELS)
    places = pd.Series(range(len(targets)), targets.index)
    if targets["server"].nunique() >= 4 * count:
        places = places.groupby(targets["server"]).transform("min")
    return [rows for _, rows in targets.groupby(places * count // len(targets))]


def _panel(axes: Axes, cells: pd.DataFrame, targets_each: int) -> AxesImage:
    # Where targets have to share a row, the slowest shows.
    rows = cells.groupby(np.arange(len(cells)) // targets_each).min()
    image = axes.imshow(
        100 * rows.to_numpy(float),
        cmap=colormaps["RdBu"].with_extremes(bad="#c8c8c8"),
        vmin=-_SCALE,
        vmax=_SCALE,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, rows.shape[1] - 0.5, len(rows) * targets_each - 0.5, -0.5),
    )
    axes.set_ylim(len(cells) - 0.5, -0.5)
    axes.grid(visible=False)
    return image


def _name_rows(axes: Axes, targets: pd.DataFrame, slow: set[str], has_servers: bool) -> str:
    """Return what the rows are named by."""
    names, servers = list(targets["name"]), list(targets["server"])
    if not has_servers:
        name_ticks(axes.yaxis, names, _MOST_NAMES)
        return "Target"
    if len(edges := server_edges(servers)) <= 1.2 * _MOST_NAMES:
        line = {"color": "#333333", "lw": 0.8 if len(names) <= _MOST_NAMES else 0.25}
        axes.hlines(edges, 0, 1, transform=axes.get_yaxis_transform(), **line)  # type: ignore[arg-type]
    if len(names) > _MOST_NAMES // 2:
        server_ticks(axes.yaxis, servers, _MOST_NAMES, slow)
        return "Targets, by server"
    axes.set_yticks(range(len(names)), map("{}: {}".format, map(tail, servers), map(tail, names)))
    return "Server and target"


def draw(target_history: pd.DataFrame, components: pd.DataFrame, instances: pd.DataFrame) -> Figure:
    question = "Which targets were slow, and when?"
    if target_history.empty:
        return new_figure(question, instances, 0)[0]
    server_of = components[components["kind"] == "target"].set_index("name")["server"].dropna()
    targets = pd.DataFrame({"name": target_history["target"].unique()})
    targets = by_server(targets.assign(server=targets["name"].map(server_of.to_dict())))
    slow = set(components.query("kind == 'server' and verdict == 'slow'")["name"])
    job, starts = pd.factorize(target_history["start"] + target_history["job"], sort=True)
    column_of = _columns(np.bincount(job), len(targets))
    by_cell = target_history["effect"].groupby([target_history["target"], column_of[job]])
    cells, panels = by_cell.median().unstack(), _in_panels(targets)
    tallest = max(map(len, panels))
    targets_each = math.ceil(tallest / (1.1 * _MOST_ROWS))
    height_in = min(2.2 + tallest / 12, 7.6)
    layout = {"columns": len(panels), "row_in": height_in}
    figure, all_axes = new_figure(question, scored(instances), len(panels), **layout)  # type: ignore[arg-type]
    dates = 3 if is_narrow() else max(6 // len(panels), 1)
    ticks = np.unique(((np.arange(dates) + 0.5) * cells.shape[1] / dates).astype(int))
    firsts = starts[np.searchsorted(column_of, ticks)]
    job_days = days(target_history["start"].groupby(job).first())
    merged = f", as medians in {cells.shape[1]} columns" if cells.shape[1] < len(starts) else ""
    for axes, rows in zip(all_axes, panels, strict=False):
        image = _panel(axes, cells.loc[rows["name"]], targets_each)
        named_by = _name_rows(axes, rows, slow, has_servers=len(server_of) > 0)
        name_places(axes.yaxis, list(rows["name"]))
        name_places(
            axes.xaxis, [time[:19] for time in starts[np.searchsorted(column_of, cells.columns)]]
        )
        axes.set_xticks(ticks, [f"{time[:10]}\n{time[11:19]}" for time in firsts])
        columns_take_notes(axes, job_days.groupby(column_of).first(), job_days.max() + 1 / DAY_S)
        axes.set_xlabel(f"{len(starts):,} jobs in order{merged} (UTC)")
    if all_axes:
        slowest = f" (the slowest of every {targets_each})" if targets_each > 1 else ""
        all_axes[0].set_ylabel(named_by + slowest)
        label = "Bandwidth against peers (%)"
        figure.colorbar(image, ax=all_axes, label=label, extend="both", aspect=8 * height_in)
    return figure
