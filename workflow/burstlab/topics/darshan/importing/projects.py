"""A site's map of jobs, users or programs to projects."""

import json
from pathlib import Path

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.textfiles.table import parse_table
from burstlab.base.textfiles.text import MOST_TEXT_CHARACTERS, read_text
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.importing.sacct import counts_of
from burstlab.topics.darshan.store import Pseudonyms

_ALIASES = {
    **dict.fromkeys(("jobid", "job_id"), "job"),
    **dict.fromkeys(("uid", "username", "user_name"), "user"),
    **dict.fromkeys(("exe", "program"), "executable"),
    **{"account": "project", "nnodes": "nodes"},
}
_PSEUDONYM_KINDS = {"user": "user", "executable": "program"}


def read_map(path: Path, hidden: Pseudonyms) -> list[Row]:
    """Read `project` by `job`, `user` or `executable`: the first of them that a row has."""
    table = parse_table(path, read_text(path), ["project"], _ALIASES)
    keys = [name for name in ("job", "user", "executable") if name in table]
    if not keys:
        raise UserError(f"{path} needs a column `job`, `user` or `executable` beside `project`")
    if table.cells.empty:
        raise UserError(f"{path} has a header but no rows")
    rows = pd.DataFrame({"by": "", "name": ""}, table.cells.index)
    for key in reversed(keys):
        names = table.text(key, MOST_TEXT_CHARACTERS).str.replace(r"^.*/", "", regex=True)
        names = names.str.replace(r"^(\d+)\.0$", r"\1", regex=True)  # pandas' column with gaps
        if key == "job":  # PBS adds the server's name, which Darshan drops.
            names = names.str.replace(r"^(\d+)\.[A-Za-z].*", r"\1", regex=True)
            names = names.replace(["NA", "NaN"], "")
            table.refuse(~names.str.fullmatch("[0-9]*"), key, "write the job's number")
        rows.loc[names != "", "by"] = key
        rows["name"] = names.where(names != "", rows["name"])
    table.refuse(rows["by"] == "", keys[0], "say whose project this is")
    project, nodes = table.names("project"), counts_of(table, "nodes")
    table.refuse((project == "") & nodes.isna(), "project", "name one, or remove the row")
    table.refuse(nodes.notna() & (rows["by"] != "job"), "nodes", "only a job has nodes")
    table.refuse(nodes == 0, "nodes", "a job has at least one")
    first = project.groupby([rows["by"], rows["name"]]).transform("first")
    table.refuse(project != first, "project", "an earlier line gives another for the same name")
    users = set(rows.loc[rows["by"] == "user", "name"])
    rows["project"] = [hidden("user", name) if name in users else name or None for name in project]
    rows["name"] = [
        hidden(_PSEUDONYM_KINDS[by], name) if by in _PSEUDONYM_KINDS else name
        for by, name in zip(rows["by"], rows["name"], strict=True)
    ]
    return list(json.loads(rows.assign(nodes=nodes).to_json(orient="records")))
