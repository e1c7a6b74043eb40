"""What tells one probe of an imported history from another, and what does not."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from burstlab.base.textfiles.names import spelled_as
from burstlab.topics.history.format import SERIES

UNNAMED_PROBE = "benchmark"
_DIRECTIONS = ("access", "op", "rw", "mode", "type", "test", "phase", "io_type")
_IS_DIRECTION = r"(?i)(?:rand(?:om)?|seq(?:uential)?|re)?[-_ ]?(?:read|write)s?"
_PROCESSES = (
    *("nproc", "nprocs", "np", "procs", "num_procs", "numprocs", "ranks", "nranks"),
    *("tasks", "ntasks", "num_tasks", "numtasks"),
)
_MOST_VALUES, _FEWEST_ROWS = 20, 3


def told_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """Move a direction or a count of processes that has another heading to where it belongs.

    This goes cell by cell, so that it does the same to rows that an earlier release kept.
    """
    rows = rows.copy()
    for column in (name for name in _DIRECTIONS if name in rows):
        cells = rows[column].astype("str")
        counts = cells.str.fullmatch("(?s).+" if column == "access" else _IS_DIRECTION, na=False)
        name = (rows["probe"].replace(UNNAMED_PROBE, "") + " " + cells).str.strip()
        # A probe may have said it already, as in `ior write`.
        both = zip(rows["probe"].str.lower(), cells.fillna("").str.lower(), strict=True)
        said = [cell in probe for probe, cell in both]
        rows["probe"] = rows["probe"].mask(counts & ~np.array(said, bool), name)
        rows[column] = cells.mask(counts)
    for column in (name for name in _PROCESSES if name in rows):
        cells = rows[column].astype("str")
        counts = cells.str.fullmatch(r"\d{1,9}(?:\.0)?", na=False) & rows["processes"].isna()
        rows["processes"] = rows["processes"].fillna(cells.where(counts).astype(float))
        rows[column] = cells.mask(counts)
    moved = rows.filter(items=[*_DIRECTIONS, *_PROCESSES]).isna().all()
    return rows.drop(columns=moved.index[moved])


def spelled_alike(rows: pd.DataFrame, known: pd.DataFrame, own: Iterable[str] = ()) -> pd.DataFrame:
    """Give each file system and probe its first spelling. `own` are the study's file systems."""
    firsts = {"system": [*own, *known["system"].unique()], "probe": list(known["probe"].unique())}
    spellings = {name: spelled_as(firsts[name], rows[name].unique()) for name in SERIES}
    return rows.assign(**{name: rows[name].map(spellings[name]).astype("str") for name in SERIES})


def splitting_columns(rows: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """List the columns whose values take turns in some probe, and explain most of its scatter."""
    rows, splitting = rows.dropna(subset="bytes_per_s").sort_values("start"), []
    probes = rows.groupby([*SERIES, "processes"], dropna=False).ngroup()
    logs = pd.Series(np.log(rows["bytes_per_s"]))
    whole = (logs - logs.groupby(probes).transform("mean")).pow(2).groupby(probes).mean()
    for column in columns:
        values = rows[column].fillna("")
        within = (logs - logs.groupby([probes, values]).transform("mean")).pow(2)
        distinct, count = (values.groupby(probes).agg(name) for name in ("nunique", "size"))
        turns = (values != values.groupby(probes).shift()).groupby(probes).sum()
        is_few = (distinct <= _MOST_VALUES) & (count >= _FEWEST_ROWS * distinct)
        explains = (within.groupby(probes).mean() < whole / 4) & (whole > 0.05**2)
        if (is_few & explains & (turns > 2 * distinct)).any():
            splitting.append(column)
    return splitting
