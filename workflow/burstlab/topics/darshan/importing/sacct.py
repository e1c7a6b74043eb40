"""`sacct`'s output. Only the columns that analysis needs are kept."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.textfiles.text import read_text
from burstlab.base.times import is_future
from burstlab.base.units import DAY_S, counted
from burstlab.topics.darshan.format import SACCT_COMMAND, Row
from burstlab.topics.darshan.importing.sacct_json import read_json
from burstlab.topics.darshan.importing.sacct_lines import with_separators
from burstlab.topics.darshan.store import Pseudonyms

_COLUMNS = ("jobid", "nnodes", "allocnodes", "ntasks", "alloccpus", "ncpus", "elapsedraw")
_ELAPSED = r"^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d\d)(?:\.\d+)?$"
_NO_TIME = "(?i)|None|Unknown|NA|NaN"
_ID = r"^([0-9]+(?:[_+][^.]+)?)(?:\.(.+))?$"
_STEP = r"|\d+(?:\+\d+)?"
"""Not `batch` or `extern`. In a heterogeneous job, a step may end in the number of its part."""


def counts_of(table: Table, column: str) -> pd.Series:
    """Return a column's whole numbers. Without `--noconvert`, sacct writes 2,048 as 2K."""
    short = table.convert(column, lambda s: s.str.extract(r"^(\d+(?:\.\d+)?)K$")[0].astype(float))
    counts = table.numbers(column, whole=True).fillna((short * 1024).round())
    table.refuse(~table.matches(column, "|NA|NaN") & ~(counts >= 0), column, "write a whole number")
    return counts


def _seconds(table: Table) -> pd.Series:
    if "elapsedraw" in table:
        return counts_of(table, "elapsedraw")

    def parse(values: pd.Series) -> pd.Series:
        parts = values.str.extract(_ELAPSED).astype(float)
        return parts.fillna(0).dot([DAY_S, 3600, 60, 1]).where(parts[3].notna())

    seconds = table.convert("elapsed", parse)
    unknown = table.matches("elapsed", f"{_NO_TIME}|INVALID")
    table.refuse(seconds.isna() & ~unknown, "elapsed", "write it like 1-02:03:04")
    return seconds


def _starts(table: Table, zone: str | None) -> tuple[pd.Series, bool]:
    """Return the starts, and whether their zone is known. If not, they are read as UTC."""
    if "start" not in table or table.cells.empty:
        return pd.Series(np.nan, table.cells.index), False
    starts, zoneless = table.times("start", zone or "UTC")
    table.refuse(starts < dates.YEAR_1990, "start", dates.FIX)
    table.refuse(is_future(starts), "start", f"that is in the future; {dates.FIX}")
    return starts, bool(zone) or not zoneless


def _cut_short(table: Table, column: str, remarks: list[str], loss: str) -> pd.Series:
    """Which cells sacct's default layout has cut to the width of their column."""
    cut = table.text(column).str.endswith("+")
    if cut.any():
        first = f"{table.text(column)[cut].iloc[0]!r}, line {cut.idxmax()}"
        cells = counted(int(cut.sum()), "cell")
        remarks.append(f"{cells} of `{column}` cut short (such as {first}), {loss}; give sacct -P")
    return cut


def _read_table(path: Path, text: str, zone: str | None, remarks: list[str]) -> pd.DataFrame:
    ids = "jobidraw" if re.search("(?i)job.?id.?raw", text[:100_000]) else "jobid"
    try:
        table = parse_table(path, with_separators(path, text), [ids], {}, _COLUMNS)
    except UserError as error:
        raise UserError(f"{error}; make it with `{SACCT_COMMAND}`") from None
    as_number = "the ids were saved as numbers, which loses digits and steps; keep them as text"
    table.refuse(table.matches(ids, r"\d(?:[.,]\d+)?[eE]\+\d+"), ids, as_number)
    if table.matches(ids, r"\d+\.\d+").all():
        table.refuse(~table.empty(ids), ids, f"there are only steps, or {as_number}")
    table.refuse(~table.matches(ids, rf"{_ID}|\d.*\+"), ids, "that is no job id")
    waiting = table.matches("start", _NO_TIME) & ("start" in table)
    waiting |= table.matches("state", "(?i)PENDING")
    table = table.only(~waiting & ~table.matches(ids, r".*\..*\+"))
    table = table.only(~_cut_short(table, ids, remarks, "so those jobs are left out"))
    parts = table.text(ids).str.extract(_ID)
    names = {
        column: table.text(column).mask(
            _cut_short(table, column, remarks, "which are not used"), ""
        )
        for column in ("account", "user")
    }
    starts, zoned = _starts(table, zone)
    return pd.DataFrame({"job": parts[0], "step": parts[1].fillna(""), **names}).assign(
        alias=table.text("jobid", None).str.extract(r"^(\d+[_+]\d+)(?:\.|$)")[0],
        nodes=counts_of(table, "nnodes").fillna(counts_of(table, "allocnodes")),
        tasks=counts_of(table, "ntasks"),
        cores=counts_of(table, "alloccpus").fillna(counts_of(table, "ncpus")),
        start=starts,
        seconds=_seconds(table),
        zoned=zoned,
    )


def read_sacct(
    path: Path, hidden: Pseudonyms, zone: str | None = None
) -> tuple[list[Row], list[str]]:
    """Return jobs and their steps, and remarks on what the file lacks."""
    text, remarks = read_text(path), list[str]()
    is_json = re.match(r"\s*\{", text)
    rows = read_json(path, text) if is_json else _read_table(path, text, zone, remarks)
    if (rows := rows[rows["step"].str.fullmatch(_STEP)]).empty:
        raise UserError(f"{path} has {'; '.join(remarks) or 'no job that has started'}")
    if (late := is_future(rows["start"])).any():
        raise UserError(f"{path}: job {rows['job'][late].iloc[0]} starts in the future; remove it")
    user, account = rows.pop("user"), rows.pop("account")
    # Some sites give each user an account of the same name. Without users, any may be one.
    personal = account.isin(set(user)) | (nameless := (user == "").all())
    project = account.mask(personal, account.map(lambda name: hidden("user", name)))
    rows = rows.assign(
        user=user.map(lambda name: hidden("user", name) or None),
        project=project.where(account != ""),
        alias=rows["alias"].where(rows["alias"] != rows["job"]),
    )
    lacks = {
        "no User, so its accounts are anonymised as users": hidden.key and nameless,
        "no accounts, so it gives no projects": rows["project"].isna().all(),
        "no NNodes, so it gives no nodes": rows["nodes"].isna().all(),
        "not both AllocCPUS and Elapsed, so it gives no core-hours": (
            (rows["cores"] * rows["seconds"]).isna().all()
        ),
        "parts of arrays, which match their logs only by JobIDRaw": (
            rows["job"].str.contains("_").any()
        ),
    }
    remarks += [what for what, applies in lacks.items() if applies]
    return json.loads(rows.to_json(orient="records")), [f"{path} has {what}" for what in remarks]
