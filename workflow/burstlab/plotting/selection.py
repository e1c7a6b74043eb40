"""The rows that a figure is about."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd


def counted_in(instances: pd.DataFrame, experiment: str) -> pd.DataFrame:
    return instances[(instances["experiment"] == experiment) & instances["counted"].astype(bool)]


@dataclass(frozen=True)
class Kind:
    """Writes, reads or cached reads, which never share a panel."""

    direction: str
    label: str
    rows: pd.DataFrame


def kinds(table: pd.DataFrame) -> Iterator[Kind]:
    cached = table["cached"].astype(bool)
    reads = table["direction"] == "read"
    for direction, label, which in (
        ("write", "Writes", ~reads & ~cached),
        ("write", "Writes, possibly into the node's cache", ~reads & cached),
        ("read", "Reads", reads & ~cached),
        ("read", "Reads, possibly from the node's cache", reads & cached),
    ):
        if which.any():
            yield Kind(direction, label, table[which])
