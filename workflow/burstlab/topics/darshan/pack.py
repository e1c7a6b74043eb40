"""The kept logs, jobs and maps of projects as they go into a pack."""

from functools import lru_cache
from pathlib import Path

from burstlab.design.study import Study
from burstlab.results.pseudonyms import Names
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.kept import LOGS, PROJECTS
from burstlab.topics.darshan.names import hide_program
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import read_logs, read_sacct


@lru_cache(1)
def _personal_accounts(study: Path) -> set[str]:
    """The accounts that the analysis takes for the user of the same name."""
    if not Study.open(study).config.analysis.section(Darshan).anonymise:
        return set()
    logs, sacct = read_logs(study).logs, read_sacct(study, [])
    return {*logs.get("user", ()), *logs.get("uid", ()), *sacct["user"]}


def _log_row(names: Names, row: Row) -> Row:
    return {
        **row,
        "log": names("log", row["log"]),
        "uid": names("user", row["uid"]),
        "user": names("user", row["user"]),
        "executable": hide_program(names, row["executable"]),
        **{
            part: [[names.path(mount), *rest] for mount, *rest in row[part]]
            for part in ("groups", "targets")
        },
    }


def _job_row(names: Names, row: Row, is_map: bool, personal: set[str]) -> Row:
    kind = "user" if row["project"] in personal else "project"
    row = row | {"project": names(kind, row["project"])}
    if not is_map:
        row["user"] = names("user", row["user"])
    elif row["by"] == "user":
        row["name"] = names("user", row["name"])
    elif row["by"] == "executable":
        row["name"] = hide_program(names, row["name"])
    return row


def with_pseudonyms(names: Names, study: Path, path: Path) -> bytes:
    header, rows = schema.read(path)
    if path.name.endswith(f"-{LOGS}.jsonl.gz"):
        header["logs"] = [[checksum, names("log", log)] for checksum, log in header["logs"]]
        rows = [_log_row(names, row) for row in rows]
    else:
        is_map = path.name.endswith(f"-{PROJECTS}.jsonl.gz")
        rows = [_job_row(names, row, is_map, _personal_accounts(study)) for row in rows]
    header.pop("rows_sha256", None)  # It would confirm a guess at a short map.
    # With a mark, the copy refuses further logs, whose real names would match none of these.
    return schema.encode(rows, header.pop("key") or names("key", "mark"), **header)
