"""What `sacct`'s output and maps of projects have in common."""

import json

import pandas as pd

from burstlab.base.textfiles.table import Table
from burstlab.topics.darshan.format import Row


def counts_of(table: Table, column: str) -> pd.Series:
    """Without `--noconvert`, sacct writes 2,048 as 2K."""
    short = table.convert(column, lambda it: it.str.extract(r"^(\d+(?:\.\d+)?)K$")[0].astype(float))
    counts = table.numbers(column, whole=True).fillna((short * 1024).round())
    table.refuse(~table.matches(column, "|NA|NaN") & ~(counts >= 0), column, "write a whole number")
    return counts


def as_rows(frame: pd.DataFrame) -> list[Row]:
    return list(json.loads(frame.to_json(orient="records")))
