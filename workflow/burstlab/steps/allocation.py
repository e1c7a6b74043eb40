"""`python -m burstlab.steps.allocation JOB_FOLDER`: a batch job, on its first node.

It reads the job's folder and nothing else. The config may have been edited while it queued.
"""

import os
import sys
import time
from pathlib import Path

from burstlab.launch.measure import execute
from burstlab.ledger.jobs import Job
from burstlab.ledger.ticket import Ticket
from burstlab.machine.schedulers.registry import SCHEDULERS


def main(job: Job) -> str | None:
    scheduler = job.record()["scheduler"]
    # The driver may have been killed between submitting this job and noting its id.
    job_id = os.environ[SCHEDULERS[scheduler].ID_VARIABLE]
    job.note_ticket(Ticket(scheduler, job_id, job.batch_name, str(job.folder), time.time()))
    if job.has_ended() or job.given_up_because():
        return "this job was given up, or has run before; nothing is measured"
    if (job.folder / "launcher.json").exists():
        job.close("the job was stopped and started again by the scheduler")
        return job.failure() or None
    return execute(job) or None


if __name__ == "__main__":
    sys.exit(main(Job(Path(sys.argv[1]))))
