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
    labels = [it if len(it) <= _LONGEST else f"…{it[1 - _LONGEST :]}" for it in names[::step]]
    slant = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        if isinstance(axis, XAxis)
        else {}
    )
    axis.set_ticks(range(0, len(names), step), labels, fontsize=8, **slant)  # type: ignore[arg-type]
    axis.grid(visible=False)


def shortened(name: str, longest: int = 30) -> str:
    """Cut in the middle, since names differ at either end."""
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"
