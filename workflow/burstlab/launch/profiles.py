"""Finding a Snakemake profile, and the scheduler that it submits to."""

import re
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.machine.schedulers.registry import SCHEDULERS

PROFILES = ROOT / "config" / "profiles"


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
        raise UserError(
            f"there is no profile {name!r}; choose {', '.join(sorted(built_in))}, or a folder "
            "with a Snakemake config.yaml"
        )
    text = files[0].read_text(errors="replace")
    if submit := re.search(
        rf"^[^#\n]*burstlab-submit ({'|'.join(SCHEDULERS)})", text, re.MULTILINE
    ):
        return Profile(folder, submit[1])
    if re.search(r"^executor: *(?![\"']?local)\S", text, re.MULTILINE):
        raise UserError(
            f"{files[0]} does not submit through burstlab, so its probes would not get their "
            f"nodes; start from a copy of {PROFILES / 'slurm'} or {PROFILES / 'pbs'}"
        )
    return Profile(folder, "")
