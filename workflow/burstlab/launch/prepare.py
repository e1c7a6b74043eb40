"""The step before the probes: refuse what cannot run, note the config, and get the image."""

import contextlib
import json
import shutil
import time
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.messages import say
from burstlab.base.publish import write_new
from burstlab.design.creation import create_study
from burstlab.design.study import Study
from burstlab.design.workload_checks import check_workloads
from burstlab.launch.nodes import prepare_applications, prepare_probes
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger import topologies
from burstlab.ledger.scan import take_inventory
from burstlab.machine.schedulers.registry import SCHEDULERS

_RECEIPTS_LAST_S = 90 * 86400


def run(study: Path, campaign: str, scheduler: str, request: Path, runtime: Path) -> None:
    if not (study / "config.yaml").exists():
        create_study(study, "quick")
    opened = Study.open_midway(study, campaign).for_measuring()
    check_workloads(opened)
    if refusals := remaining_work(opened, take_inventory(study), scheduler).refusals:
        raise UserError(f"nothing was started: {refusals[0]}")
    # The probes go by this copy, whatever config.yaml says by the time that they start.
    content = {"study": opened.snapshot(), "scheduler": scheduler}
    write_new(request, json.dumps(content).encode(), 0o600)
    for folder in (opened.work / "receipts").glob("*/"):
        if time.time() - folder.stat().st_mtime > _RECEIPTS_LAST_S:
            shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(CommandFailed):
        if scheduler and (text := SCHEDULERS[scheduler].topology()):
            topologies.keep(study, topologies.SLURM, text.encode())
    prepare_applications(prepare_probes(opened, scheduler, say), opened, say).save(runtime)
