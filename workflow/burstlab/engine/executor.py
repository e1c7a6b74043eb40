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
from dataclasses import replace
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX
from burstlab.base.startup import relax_gc
from burstlab.engine import variables
from burstlab.ledger.ticket import Ticket

_ANALYSIS_JOBS = Path("work/jobs")


def _study() -> Path:
    return Path(os.environ.get(variables.STUDY, ".")).absolute()


def _ticket(job: str) -> Ticket:
    scheduler, job_id, name, _ = job.split("/")
    return Ticket(scheduler, job_id, name, str(_study() / _ANALYSIS_JOBS / name), 0)


def submit(scheduler: str, jobscript: str) -> str:
    # Imported here because Snakemake gives the cancel command only two seconds.
    from burstlab.design.study import Study
    from burstlab.launch.batch import request_for, submit_script

    described = re.findall(r"^# properties = (.*)$", Path(jobscript).read_text(), re.MULTILINE)
    name = f"burstlab-{json.loads(described[0]).get('rule', 'group')}-{secrets.token_hex(3)}"
    config = Study.open(_study()).config
    script = _study() / _ANALYSIS_JOBS / name / "job.sh"
    request = request_for(config.scheduler, name, script, 1, 1, config.launch.walltime)
    command = ["/bin/sh", Path(jobscript).absolute()]
    ticket = submit_script(scheduler, config.scheduler, command, replace(request, exclusive=False))
    deadline = time.time() + config.scheduler.max_wait + config.launch.walltime
    return f"{scheduler}/{ticket.id}/{name}/{deadline:.0f}"


def status(job: str) -> str:
    """Ask the scheduler. A job past its deadline is given up, so that it cannot start later."""
    with contextlib.suppress(CommandFailed):
        if (state := _ticket(job).state()).phase == "over":
            # Of a job that is forgotten, Snakemake finds out from its outputs.
            return "failed" if state.failed else "success"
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
