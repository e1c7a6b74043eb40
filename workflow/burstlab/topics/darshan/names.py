"""Where Darshan logs, sacct's jobs and maps of projects hold names."""

from functools import lru_cache
from pathlib import Path

from burstlab.design.study import Study
from burstlab.results.pseudonyms import Names, Subject
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.kept import FOLDER, LOGS, PROJECTS
from burstlab.topics.darshan.store import read_logs, read_sacct

_TABLES = (
    *("harms", "job_harms", "job_targets", "projects", "job_coverage", "similar_jobs"),
    *("access_sizes", "jobs"),
)


def _user(names: Names, user: str) -> str:
    return names("user", user)


def _log(names: Names, log: str) -> str:
    return names("log", log)


def _program(names: Names, program: str) -> str:
    return program if program == "unknown" else names("program", program)


def _project(names: Names, project: str) -> str:
    """In a table, a user or a program stands for a project that is not known."""
    kind, _, name = project.partition(" ")
    if kind in ("user", "program") and name:
        return names(kind, name)
    return project if project == "another user" else names("project", project)


@lru_cache(1)
def _personal_accounts(study: Path) -> set[str]:
    """The accounts that the analysis takes for the user of the same name."""
    if not Study.open(study).config.analysis.darshan.anonymise:
        return set()
    logs, sacct = read_logs(study).logs, read_sacct(study, [])
    return {*logs.get("user", ()), *logs.get("uid", ()), *sacct["user"]}


def _log_row(names: Names, row: Row) -> Row:
    return {
        **row,
        "log": _log(names, row["log"]),
        "uid": _user(names, row["uid"]),
        "user": _user(names, row["user"]),
        "executable": _program(names, row["executable"]),
        **{
            part: [[names.path(mount), *rest] for mount, *rest in row[part]]
            for part in ("groups", "targets")
        },
    }


def _job_row(names: Names, row: Row, is_map: bool, personal: set[str]) -> Row:
    row = row | {
        "project": names("user" if row["project"] in personal else "project", row["project"])
    }
    if not is_map:
        return row | {"user": _user(names, row["user"])}
    hide = {"user": _user, "executable": _program}.get(row["by"])
    return row | {"name": hide(names, row["name"])} if hide else row


def _kept_file(names: Names, study: Path, path: Path) -> bytes:
    try:
        header, rows = schema.read(path)
    except schema.UnreadableFile as error:
        raise ValueError(error) from None
    if path.name.endswith(f"-{LOGS}.jsonl.gz"):
        header["logs"] = [[checksum, _log(names, log)] for checksum, log in header["logs"]]
        rows = [_log_row(names, row) for row in rows]
    else:
        is_map = path.name.endswith(f"-{PROJECTS}.jsonl.gz")
        rows = [_job_row(names, row, is_map, _personal_accounts(study)) for row in rows]
    header.pop("rows_sha256", None)  # It would confirm a guess at a short map.
    # With a mark, the copy refuses further logs, whose real names would match none of these.
    return schema.encode(rows, header.pop("key") or names("key", "mark"), **header)


DARSHAN = Subject(
    FOLDER,
    _kept_file,
    _TABLES,
    {
        **dict.fromkeys(("log", "copy_of", "worst_log"), _log),
        **dict.fromkeys(("project", "top_project"), _project),
        "user": _user,
        "executable": _program,
        "mount": Names.path,
    },
)
