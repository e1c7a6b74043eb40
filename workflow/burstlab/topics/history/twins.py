"""Knowing a result again, in another export or under another name of its file system."""

import numpy as np
import pandas as pd

from burstlab.topics.history.format import SERIES

IDENTITY = [*SERIES, "start", "processes", "bytes_per_s"]
ROUNDING = 0.005
"""An export may give three digits where the last one gave more."""


def metadata_rates(rows: pd.DataFrame) -> pd.Series:
    """Return the operations a second of those results that have no bandwidth to tell them by."""
    return rows["ops_per_s"].where(rows["bytes_per_s"].isna() & (rows["status"] == "ok"))


def identities(rows: pd.DataFrame) -> pd.Series:
    """Return a number that the rows of one result share, in the order of the first."""
    keys = [*(rows[name] for name in IDENTITY), metadata_rates(rows)]
    return rows.groupby(keys, dropna=False, sort=False).ngroup()


def pairs_of(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Pair each `row` with each known `twin` of its probe and second, closest rates first."""
    moment = [*SERIES, "processes"]
    new, old = (
        table[moment]
        .assign(second=np.floor(table["start"]))
        .assign(rate=table["bytes_per_s"].fillna(metadata_rates(table)))
        .reset_index(names=name)
        for table, name in ((rows, "row"), (known, "twin"))
    )
    pairs = new.merge(old, on=[*moment, "second"], suffixes=("", "_known"))
    rates = pairs[["rate", "rate_known"]]
    apart = (rates["rate"] / rates["rate_known"] - 1).abs()
    pairs = pairs.assign(apart=apart.mask(rates.isna().all(axis="columns"), 0))
    return pairs.sort_values("apart", kind="stable")


def twins_in(pairs: pd.DataFrame) -> pd.Series:
    """Return the known row that each row repeats, for those that do."""
    twins: dict[int, int] = {}
    taken = set()
    for row, twin in pairs.loc[pairs["apart"] <= ROUNDING, ["row", "twin"]].to_numpy().tolist():
        if row not in twins and twin not in taken:
            twins[row] = twin
            taken.add(twin)
    return pd.Series(twins, dtype=int)


def as_known(rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """Give rows the digits and status of their twins in `before`, so that the two become one."""
    rates = before["ops_per_s"].fillna(rows["ops_per_s"])
    return rows.assign(**before[[*IDENTITY, "status"]], ops_per_s=rates)
