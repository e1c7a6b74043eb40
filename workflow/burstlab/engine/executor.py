"""The submit, status and cancel commands of Snakemake's cluster-generic executor.

They run in the study folder. To Snakemake, a probe is known by its request, and counts as running
until its runs are on disk, through any adopted jobs and retries. Analysis jobs are plain ones.
"""

import contextlib
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX, NOTE_PREFIX
from burstlab.base.startup import hurry
from burstlab.ledger.ticket import Ticket

_ANALYSIS_JOBS = Path("work/jobs")


def _say(message: str, prefix: str = NOTE_PREFIX) -> None:
    # Snakemake reads this program's standard output.
    print(prefix + message, file=sys.stderr, flush=True)


def _settings(request: str) -> dict[str, Any]:
    return dict(json.loads(Path("work/requests", f"{request}.json").read_text())["settings"])


def _probe_status(scheduler: str, request: str) -> str:
    # Imported here because Snakemake gives the cancel command only two seconds.
    from burstlab.launch.batch import advance
    from burstlab.launch.probe_step import leave_receipt, read_request

    settings = _settings(request)
    study, keys = read_request(settings["config"], settings["runs"])
    try:
        if not advance(study, keys, scheduler, _settings("image")["command"], _say):
            return "running"
    except (UserError, OSError) as error:
        _say(str(error), ERROR_PREFIX)
        return "failed"
    leave_receipt(study, settings["receipt"], settings["analysis_follows"])
    return "success"


def _submit_analysis(scheduler: str, jobscript: Path, rule: str) -> str:
    import secrets
    from dataclasses import replace

    from burstlab.design.study import Study
    from burstlab.launch.batch import request_for, submit_script

    config = Study.open(Path.cwd()).config
    name = f"burstlab-{rule}-{secrets.token_hex(3)}"
    script = (_ANALYSIS_JOBS / name / "job.sh").absolute()
    request = request_for(config.scheduler, name, script, 1, 1, config.launch.walltime)
    command = ["/bin/sh", jobscript.absolute()]
    ticket = submit_script(scheduler, config.scheduler, command, replace(request, exclusive=False))
    deadline = time.time() + config.scheduler.max_wait + config.launch.walltime
    return f"{scheduler}/{ticket.id}/{name}/{deadline:.0f}"


def _ticket(scheduler: str, job_id: str, name: str) -> Ticket:
    return Ticket(scheduler, job_id, name, str((_ANALYSIS_JOBS / name).absolute()), 0)


def submit(scheduler: str, jobscript: str) -> str:
    described = re.findall(r"^# properties = (.*)$", Path(jobscript).read_text(), re.MULTILINE)
    properties = json.loads(described[0])
    if properties.get("rule") == "probe":
        return f"{scheduler}/{properties['wildcards']['job']}"
    return _submit_analysis(scheduler, Path(jobscript), properties.get("rule", "group"))


def status(job: str) -> str:
    scheduler, name, *analysis = job.split("/")
    if not analysis:
        return _probe_status(scheduler, name)
    batch_name, deadline = analysis
    with contextlib.suppress(CommandFailed):
        if (state := _ticket(scheduler, name, batch_name).state()).phase == "over":
            # Of a job that is forgotten, Snakemake finds out from its outputs.
            return "failed" if state.failed else "success"
    if time.time() < float(deadline):
        return "running"
    cancel(job)
    return "failed"


def cancel(*jobs: str) -> str:
    from burstlab.ledger.jobs import cancel_open_job

    for scheduler, name, *analysis in (job.split("/") for job in jobs):
        with contextlib.suppress(CommandFailed):
            if analysis:
                _ticket(scheduler, name, analysis[0]).cancel()
            elif ticket := cancel_open_job(Path("measurements")):
                _say(f"cancelled {ticket}")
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
        _say(str(error), ERROR_PREFIX)
        return 1
    return 0


if __name__ == "__main__":
    hurry()
    sys.exit(main(*sys.argv[1:]))
