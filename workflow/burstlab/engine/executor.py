"""The submit, status and cancel commands of Snakemake's cluster-generic executor.

They serve `scheduler.analysis: jobs`. A probe's own step submits its batch job.
"""

import contextlib
import json
import os
import re
import secrets
import sys
import time
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX
from burstlab.base.startup import relax_gc
from burstlab.engine import variables
from burstlab.ledger.ticket import Ticket
from burstlab.machine.schedulers.base import Request, will_pass

_ANALYSIS_JOBS = Path("work/jobs")
_BUSY_PAUSE_S, _BUSY_TRIES = 30, 120


def _study() -> Path:
    return Path(os.environ.get(variables.STUDY, ".")).absolute()


def _ticket(job: str) -> Ticket:
    scheduler, job_id, name, _ = job.split("/")
    return Ticket(scheduler, job_id, name, str(_study() / _ANALYSIS_JOBS / name), 0)


def _submit_patiently(scheduler: str, request: Request) -> Ticket:
    """Wait out an outage or a submit limit. Some queues take one job of a user's at a time."""
    from burstlab.launch import submission

    for _ in range(_BUSY_TRIES):
        try:
            return submission.submit(scheduler, request)
        except CommandFailed as error:
            if not will_pass(error):
                raise
            time.sleep(_BUSY_PAUSE_S)
    return submission.submit(scheduler, request)


def submit(scheduler: str, jobscript: str) -> str:
    # Imported here because Snakemake gives the cancel command only two seconds.
    from burstlab.design.queues import fitting_slot
    from burstlab.design.study import Study
    from burstlab.launch.submission import request_for, write_script

    described = re.findall(r"^# properties = (.*)$", Path(jobscript).read_text(), re.MULTILINE)
    step, config = json.loads(described[0]), Study.open_midway(_study()).config
    name, settings = (
        f"burstlab-{step.get('rule', 'group')}-{secrets.token_hex(3)}",
        config.scheduler,
    )
    slot = fitting_slot(settings, 1, 0, config.launch.walltime)
    memory_mb = step.get("resources", {}).get("mem_mb")
    memory_mb = memory_mb if isinstance(memory_mb, int) else None
    folder = _study() / _ANALYSIS_JOBS / name
    request = request_for(settings, name, folder, slot, 1, timed=False, memory_mb=memory_mb)
    command = ["/bin/sh", Path(jobscript).absolute()]
    write_script(scheduler, settings, request, command, replace_shell=False)
    ticket = _submit_patiently(scheduler, request)
    deadline = time.time() + config.scheduler.max_wait + config.launch.walltime
    return f"{scheduler}/{ticket.id}/{name}/{deadline:.0f}"


def status(job: str) -> str:
    """Ask the scheduler. A job past its deadline is given up, so that it cannot start later."""
    with contextlib.suppress(CommandFailed):
        ticket = _ticket(job)
        if (state := ticket.settle(ticket.state(), Path(ticket.folder))).phase == "over":
            # Of a job that is forgotten, Snakemake finds out from its outputs.
            return "failed" if state.failed else "success"
        if state.fix:
            print(
                f"{ERROR_PREFIX}{ticket} cannot start ({state.detail}); {state.fix}",
                file=sys.stderr,
            )
            cancel(job)
            return "failed"
    if time.time() < float(job.rpartition("/")[2]):
        return "running"
    cancel(job)
    return "failed"


def cancel(*jobs: str) -> str:
    for job in jobs:
        with contextlib.suppress(CommandFailed):
            _ticket(job).cancel()
    return ""


def main(command: str, *arguments: str) -> int:
    try:
        if command == "submit":
            print(submit(*arguments))
        else:
            print(status(*arguments) if command == "status" else cancel(*arguments))
    except KeyboardInterrupt:
        return 130
    except (UserError, CommandFailed) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    relax_gc()
    sys.exit(main(*sys.argv[1:]))
