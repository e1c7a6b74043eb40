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
from burstlab.base.units import DAY_S
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.store import Pseudonyms

SACCT_COMMAND = "sacct -aP -o JobIDRaw,Account,User,NNodes,NTasks,AllocCPUS,Start,ElapsedRaw"
_ALIASES = {"ncpus": "alloccpus"}
_COLUMNS = ("nnodes", "allocnodes", "ntasks", "elapsedraw")
_ELAPSED = r"^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d\d)(?:\.\d+)?$"
_NO_TIME = "(?i)|None|Unknown|NA|NaN"


def counts_of(table: Table, column: str) -> pd.Series:
    """Return a column's whole numbers. Without `--noconvert`, sacct writes 2,048 as 2K."""
    short = table.convert(column, lambda s: s.str.extract(r"^(\d+(?:\.\d+)?)K$")[0].astype(float))
    counts = table.numbers(column, whole=True).fillna((short * 1024).round())
    table.refuse(~table.matches(column, "|NA|NaN") & ~(counts >= 0), column, "write a whole number")
    return counts


def _with_separators(text: str) -> str:
    """Rewrite sacct's default layout, which marks its columns with dashes, as if from `-P`."""
    lines = text.split("\n")
    rulers = [line for line in lines[:100] if re.fullmatch(r"-+(?: -+)+ *", line)]
    if not rulers:
        # sacct quotes nothing, so a quotation mark is part of a job's name.
        is_sacct = re.search(r'(?im)^(?:[^"\n]*\|)?JobID(?:Raw)?(?:\||$)', text[:100_000])
        return text.replace('"', "'") if is_sacct else text
    spans = [match.span() for match in re.finditer("-+", rulers[0])]
    return "\n".join(
        ""
        if line == rulers[0]
        else "|".join(re.sub('[|"]', " ", line[start:end]).strip() for start, end in spans)
        for line in lines
    )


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


def _starts(table: Table) -> pd.Series:
    """Return the starts as if in UTC: they only tell apart jobs that had the same id."""
    dated = ~table.matches("start", _NO_TIME)
    if not dated.any():
        return pd.Series(np.nan, table.cells.index)
    starts, _ = table.only(dated).times("start", "UTC")
    table.refuse(starts < dates.YEAR_1990, "start", dates.FIX)
    return starts.reindex(table.cells.index)


def read_sacct(path: Path, hidden: Pseudonyms) -> tuple[list[Row], list[str]]:
    """Return jobs and their steps, and remarks on what the file lacks."""
    text = _with_separators(read_text(path))
    ids = "jobidraw" if re.search("(?i)job.?id.?raw", text[:100_000]) else "jobid"
    try:
        table = parse_table(path, text, [ids], _ALIASES, _COLUMNS)
    except UserError as error:
        raise UserError(f"{error}; make it with `{SACCT_COMMAND}`") from None
    for column in (ids, "account", "user"):
        cut = table.text(column).str.endswith("+") & ~table.text(ids).str.contains(".", regex=False)
        table.refuse(cut, column, "sacct has cut it short; give sacct -P")
    as_number = "the ids were saved as numbers, which loses digits and steps; keep them as text"
    table.refuse(table.matches(ids, r"\d(?:[.,]\d+)?[eE]\+\d+"), ids, as_number)
    if table.matches(ids, r"\d+\.\d+").all():
        table.refuse(~table.empty(ids), ids, f"there are only steps, or {as_number}")
    parts = table.text(ids).str.extract(r"^([0-9]+(?:[_+][^.]+)?)(?:\.(.+))?$")
    table.refuse(parts[0].isna(), ids, "that is no job id")
    user, account = table.text("user"), table.text("account")
    rows = pd.DataFrame({"job": parts[0], "step": parts[1].fillna("")}).assign(
        user=user.map(lambda name: hidden("user", name) or None),
        nodes=counts_of(table, "nnodes").fillna(counts_of(table, "allocnodes")),
        tasks=counts_of(table, "ntasks"),
        cores=counts_of(table, "alloccpus"),
        start=_starts(table),
        seconds=_seconds(table),
    )
    # Some sites give each user an account of the same name. Without users, any may be one.
    personal = account.isin(set(user)) | ("user" not in table)
    rows["project"] = account.mask(personal, account.map(lambda name: hidden("user", name)))
    rows["project"] = rows["project"].where(account != "")
    waiting = table.matches("start", _NO_TIME) & ("start" in table)
    waiting |= table.matches("state", "(?i)PENDING")
    rows = rows[~waiting & ((rows["step"] == "") | rows["step"].str.isdecimal())]
    if rows.empty:
        raise UserError(f"{path} has no job that has started")
    lacks = {
        "no User, so its accounts are anonymised as users": hidden.key and "user" not in table,
        "no accounts, so it gives no projects": rows["project"].isna().all(),
        "no NNodes, so it gives no nodes": rows["nodes"].isna().all(),
        "not both AllocCPUS and Elapsed, so it gives no core-hours": (
            (rows["cores"] * rows["seconds"]).isna().all()
        ),
        "parts of arrays or of mixed jobs, which match their logs only by JobIDRaw": (
            not rows["job"].str.isdecimal().all()
        ),
    }
    remarks = [f"{path} has {what}" for what, applies in lacks.items() if applies]
    return json.loads(rows.to_json(orient="records")), remarks
