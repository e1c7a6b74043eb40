"""A job's secrets: beside its masked plan while it may still run, and nowhere once it has ended."""

import contextlib
import gzip
import json
import os
import zlib
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.publish import replacing, write_new
from burstlab.formats import job_script, trace
from burstlab.formats import plan as plans
from burstlab.formats.documents import read_document
from burstlab.formats.masking import MASK, SECRETS_FILE, Secrets, masked
from burstlab.formats.plan import Plan, Program
from burstlab.formats.runfile import RunFile

_BEFORE_PATH = [field.name for field in fields(trace.Written)].index("path")
MODE = 0o440
"""A colleague who closes a dead job has to read them, to mask its logs."""


def _with_programs(plan: Plan, programs: list[Any]) -> Plan:
    pairs = zip(plan.runs, programs, strict=True)
    return replace(plan, runs=tuple(replace(run, program=p and Program(**p)) for run, p in pairs))


def split(plan: Plan, record: dict[str, Any]) -> tuple[Plan, dict[str, Any], dict[str, Any]]:
    """Return the plan and the job's record as they are kept, and what was taken out of them."""
    secrets = Secrets()
    programs = [run.program and asdict(run.program) for run in plan.runs]
    kept = _with_programs(plan, secrets.document(programs))
    kept = replace(kept, provenance=secrets.document(plan.provenance))
    private = {"programs": programs, "launch": record.get("launch")}
    return kept, secrets.document(record), private | {"values": sorted(secrets.values)}


def restore(folder: Path, plan: Plan, record: dict[str, Any]) -> tuple[Plan, dict[str, Any]]:
    """Undo `split`. An older job has no file of secrets, and nothing masked."""
    if private := read_document(folder / SECRETS_FILE):
        plan = _with_programs(plan, private["programs"])
        record = record | {"launch": private["launch"]}
    refuse_masked(plan, record["launch"]["launcher"] or "")
    return plan, record


def refuse_masked(plan: Plan, *lines: str) -> None:
    """Refuse masks for arguments: the launch would be filed as one of the real command."""
    words = [word for line in lines for word in line.split()]
    for program in filter(None, (run.program for run in plan.runs)):
        words += [*program.command, *program.launcher.split(), *program.environment.values()]
    refuse_masks(words)


def refuse_masks(words: list[str]) -> None:
    if MASK in words:
        raise UserError(
            f"a command, launcher, variable, set-up line or scheduler flag has {MASK} in place of "
            "its value, as in a packed config; write the real value into config.yaml"
        )


def secrets_of(folder: Path) -> Secrets:
    """Return the values to mask in a job's messages. An older job has them in its plan."""
    with contextlib.suppress(PermissionError):
        if private := read_document(folder / SECRETS_FILE):
            return Secrets(private["values"])
    try:
        plan = json.loads(gzip.decompress((folder / plans.FILE_NAME).read_bytes()))
    except (OSError, EOFError, zlib.error, ValueError):
        return Secrets.of(read_document(folder / "job.json"))
    return Secrets.of([plan["provenance"], [run.get("program") for run in plan["runs"]]])


def masked_run(run: RunFile, secrets: Secrets | None = None) -> RunFile:
    """Return the run without secrets. An older run's provenance says which its message may hold."""
    secrets = secrets or Secrets.of(run.provenance)
    header = replace(run.header, stopped_because=secrets.text(run.header.stopped_because))
    return RunFile(header, run.tables, masked(run.provenance))


def with_paths(content: bytes, change: Callable[[str], str]) -> bytes:
    """Return a trace with each record's path changed. Its numbers stay, even if like a secret."""
    records = (record.split(" ", _BEFORE_PATH) for record in os.fsdecode(content).split("\0"))
    return os.fsencode("\0".join(" ".join([*rest, change(path)]) for *rest, path in records))


def mask_output(folder: Path, secrets: Secrets) -> None:
    """Mask what a job's programs printed and wrote to, as the last step before it has ended."""
    for path in folder.glob(job_script.NAME):
        if (kept := job_script.without_setup(text := os.fsdecode(path.read_bytes()))) != text:
            with replacing(path) as draft:
                write_new(draft, os.fsencode(kept))
    if not (secrets.values and (folder / SECRETS_FILE).exists()):
        return
    for path in (*folder.glob("*.log"), *folder.glob(f"*/{trace.LOG}")):
        with path.open("rb") as log:
            if all(secrets.text(line) == line for line in map(os.fsdecode, log)):
                continue
            log.seek(0)
            with replacing(path) as draft, draft.open("wb") as copy:
                copy.writelines(os.fsencode(secrets.text(os.fsdecode(line))) for line in log)
    for path in folder.glob(f"*/*{trace.TRACE_SUFFIX}"):
        if (content := with_paths(written := path.read_bytes(), secrets.text)) != written:
            with replacing(path) as draft:
                draft.write_bytes(content)


def forget(folder: Path) -> None:
    """Remove an ended job's secrets."""
    if (folder / SECRETS_FILE).exists():
        for path in (*folder.glob(f"*/{SECRETS_FILE}"), folder / SECRETS_FILE):
            path.unlink(missing_ok=True)
