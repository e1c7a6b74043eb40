"""Finding a Snakemake profile, and the scheduler that it submits to."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.machine.schedulers.registry import SCHEDULERS

PROFILES = ROOT / "config" / "profiles"
_TO_COPY = f"{PROFILES / 'slurm'} or {PROFILES / 'pbs'}"
_NO_NODES = f"probes would not get their nodes; start from a copy of {_TO_COPY}"
_SUBMIT = re.compile(rf"^[^#\n]*burstlab-submit ({'|'.join(SCHEDULERS)})", re.MULTILINE)


@dataclass(frozen=True)
class Profile:
    folder: Path
    scheduler: str
    """Empty if probes run where the command does."""


def find_profile(name: str) -> Profile:
    built_in = {path.name: path for path in PROFILES.iterdir()}
    folder = built_in.get(name) or Path(name).absolute()
    files = [*folder.glob("config*.yaml"), *folder.glob("profile*.yaml")]
    if not files:
        choices = f"{', '.join(sorted(built_in))}, or a folder with a Snakemake config.yaml"
        raise UserError(f"there is no profile {name!r}; choose {choices}")
    text = files[0].read_text(errors="replace")
    if submit := _SUBMIT.search(text):
        return Profile(folder, submit[1])
    if re.search(r"^executor: *(?![\"']?local)\S", text, re.MULTILINE):
        raise UserError(f"{files[0]} does not submit through burstlab, so its {_NO_NODES}")
    return Profile(folder, "")


def scheduler_of_executor(workflow: Any) -> str:
    """Return the scheduler that a running Snakemake submits to; empty if its jobs are local."""
    if submit := _SUBMIT.search(getattr(workflow.executor_settings, "submit_cmd", None) or ""):
        return submit[1]
    if workflow.non_local_exec and not workflow.dryrun:
        raise UserError(f"this executor does not submit through burstlab, so the {_NO_NODES}")
    return ""
