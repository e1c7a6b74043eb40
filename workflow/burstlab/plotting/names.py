"""Names in a figure: their order, their ticks and their length."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from burstlab.machine.topology.numbering import in_order
from burstlab.plotting.fitting import IMPORTANT, NAME
from burstlab.plotting.scales import name_places
from burstlab.plotting.style import RED, is_narrow

_LONGEST = 16
UNKNOWN_SERVER = "unknown"


def by_name(table: pd.DataFrame, column: str = "name") -> pd.DataFrame:
    return table.set_index(column, drop=False).loc[in_order(list(table[column]))]


def by_server(targets: pd.DataFrame) -> pd.DataFrame:
    """Order targets by `server` and `name`. Those whose server is not known come last."""
    places = {
        name: place for place, name in enumerate(in_order(list({*targets["server"].dropna()})))
    }
    rows = by_name(targets).sort_values("server", key=lambda it: it.map(places), kind="stable")
    return rows.astype({"server": object}).fillna({"server": UNKNOWN_SERVER})


def tail(name: str) -> str:
    """Cut at the start, since the parts of one machine differ at the end."""
    return name if len(name) <= _LONGEST else f"…{name[1 - _LONGEST :]}"


def name_ticks(axis: Axis, names: Sequence[str], most: int = 16) -> None:
    name_places(axis, names)
    lying = axis is axis.axes.xaxis
    step = math.ceil(len(names) / (min(most, 8) if lying and is_narrow() else most))
    axis.set_ticks(range(0, len(names), step), map(tail, names[::step]))
    axis.grid(visible=False)


def server_ticks(axis: Axis, servers: Sequence[str], most: int, slow: Collection[str] = ()) -> None:
    """Name each stretch of targets by its server, given the server of each.

    Of many servers only some are named, and always the slow ones.
    """
    middles = pd.Series(range(len(servers))).groupby(np.array(servers), sort=False).mean()
    step = math.ceil(len(middles) / most)
    named = middles[(np.arange(len(middles)) % step == 0) | middles.index.isin(list(slow)[:most])]
    axis.set_ticks(named, [f"▸ {tail(it)}" if it in slow else tail(it) for it in named.index])
    for name, label in zip(named.index, axis.get_majorticklabels(), strict=True):
        if name in slow:
            label.set(color=RED, gid=IMPORTANT)
    axis.grid(visible=False)


def server_edges(servers: Sequence[str]) -> list[float]:
    """Return the places between two servers' targets."""
    return [place - 0.5 for place in range(1, len(servers)) if servers[place] != servers[place - 1]]


def name_points(axes: Axes, points: Iterable[tuple[str, float, float]]) -> None:
    """Write each name beside its point, the most important first."""
    behind = {"facecolor": axes.get_facecolor(), "alpha": 0.75, "lw": 0, "pad": 0.5}
    for name, x, y in points:
        label = axes.annotate(tail(name), (x, y), (0, 0), textcoords="offset points", size="small")
        label.set(gid=NAME, in_layout=False, bbox=behind)


def shortened(name: str, longest: int = 30) -> str:
    """Cut in the middle, since names differ at either end."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"
