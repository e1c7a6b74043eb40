"""Names in a figure: their order, their ticks and their length."""

import math
from collections.abc import Sequence

import pandas as pd
from matplotlib.axis import Axis, XAxis

from burstlab.machine.topology.numbering import in_order

_LONGEST = 16


def by_name(table: pd.DataFrame, column: str = "name") -> pd.DataFrame:
    return table.set_index(column, drop=False).loc[in_order(list(table[column]))]


def name_ticks(axis: Axis, names: Sequence[str], most: int = 16) -> None:
    step = math.ceil(len(names) / most)
    labels = [
        name if len(name) <= _LONGEST else f"…{name[1 - _LONGEST :]}" for name in names[::step]
    ]
    axis.set_ticks(range(0, len(names), step), labels, fontsize=8)
    if isinstance(axis, XAxis):
        for label in axis.get_ticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor")
    axis.grid(visible=False)


def shortened(name: str, longest: int = 30) -> str:
    """Cut in the middle, since names differ at either end."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"
