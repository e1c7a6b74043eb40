"""The rows that a figure is about."""

from collections.abc import Callable

import pandas as pd

_TITLES = {
    ("write", False): "Writes",
    ("write", True): "Writes, possibly into the node's cache",
    ("read", False): "Reads",
    ("read", True): "Reads, possibly from the node's cache",
}


def counted_in(instances: pd.DataFrame, experiment: str) -> pd.DataFrame:
    return instances[(instances["experiment"] == experiment) & instances["counted"].astype(bool)]


def kinds(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The title and rows of writes, reads and cached ones, which never share a panel."""
    groups = dict(iter(table.groupby(["direction", table["cached"].astype(bool)])))
    return [(title, groups[kind]) for kind, title in _TITLES.items() if kind in groups]


def kinds_by(
    table: pd.DataFrame, column: str, subtitle: Callable[[int], str]
) -> list[tuple[str, pd.DataFrame]]:
    """The title and rows of each kind at each value of `column`."""
    return [
        (f"{title}\n{subtitle(value)}", rows)
        for title, of_kind in kinds(table)
        for value, rows in of_kind.groupby(column)
    ]
