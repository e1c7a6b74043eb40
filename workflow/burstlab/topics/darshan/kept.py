"""Where a study keeps what it took from Darshan logs, from `sacct` and from maps of projects."""

from burstlab.ledger.kept import KeptFolder

LOGS, SACCT, PROJECTS = "logs", "sacct", "projects"
FOLDER = KeptFolder("_darshan", "[0-9]" * 8 + "-*-{}.jsonl.gz")
kept_files = FOLDER.files


def kind_of(name: str) -> str:
    return name.rpartition("-")[2].partition(".")[0]
