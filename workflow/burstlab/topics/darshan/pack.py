"""The kept logs, jobs and maps of projects as they go into a pack."""

from functools import lru_cache, partial
from pathlib import Path

from burstlab.design.study import Study
from burstlab.results.pseudonyms import Names
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.kept import LOGS, PROJECTS
from burstlab.topics.darshan.names import hide_mount, hide_program
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import read_logs, read_sacct


@lru_cache(1)
def _personal_accounts(study: Path) -> set[str]:
    """Return the accounts that the analysis takes for the user of the same name."""
    if not Study.open(study).config.analysis.section(Darshan).anonymise:
        return set()
    logs, sacct = read_logs(study).logs, read_sacct(study, [])
    return {*logs.get("user", ()), *logs.get("uid", ()), *sacct["user"]}


def _hidden(names: Names, kind: str, name: str) -> str:
    if kind in ("program", "executable"):
        return hide_program(names, name)
    return hide_mount(names, name) if kind == "mount" else names(kind, name)


def with_pseudonyms(names: Names, study: Path, path: Path) -> bytes:
    (header, rows), hide = schema.read(path), partial(_hidden, names)
    if path.name.endswith(f"-{LOGS}.jsonl.gz"):
        header["logs"] = [[checksum, hide("log", log)] for checksum, log in header["logs"]]
        rows = [schema.with_names_hidden(row, hide) for row in rows]
    else:
        for row in rows:
            is_personal = row["project"] in _personal_accounts(study)
            row["project"] = hide("user" if is_personal else "project", row["project"])
            if not path.name.endswith(f"-{PROJECTS}.jsonl.gz"):
                row["user"] = hide("user", row["user"])
            elif row["by"] != "job":
                row["name"] = hide(row["by"], row["name"])
    header.pop("rows_sha256", None)  # It would confirm a guess at a short map.
    # With a mark, the copy refuses further logs, whose real names would match none of these.
    return schema.encode(rows, header.pop("key") or names("key", "mark"), **header)
