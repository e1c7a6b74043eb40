"""The checks, in order."""

from collections.abc import Iterator
from pathlib import Path

from burstlab.base.errors import Say, UserError
from burstlab.design.cost import schedule
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.launch.preflight.capacity import capacity
from burstlab.launch.preflight.diagnosis import from_runs, job_failure
from burstlab.launch.preflight.result import Result
from burstlab.launch.preflight.trial import run_trial, trial_study
from burstlab.launch.remaining_work import remaining_work
from burstlab.launch.runtime import SAVED, choose_runtime, with_applications
from burstlab.ledger.scan import take_inventory


def check(study: Study, scheduler: str, say: Say) -> Iterator[Result]:
    study = study.for_measuring()
    inventory = take_inventory(study.folder)
    if any(job.running for job in inventory.jobs):
        raise UserError("a job of this study is queued or running, and a check would disturb it")
    storage, site = survey(study)
    skipped = obstacles(study, site)
    yield from capacity(
        storage, schedule(study, site, [k for k in study.wanted() if k.experiment not in skipped])
    )
    for reason in remaining_work(study, inventory, scheduler).refusals:
        yield Result("plan", "failed", reason)
    trial = trial_study(study)
    if reasons := remaining_work(trial, take_inventory(trial.folder), scheduler).refusals:
        yield Result("job", "not checked", reasons[0])
        return
    try:
        image = Path(trial.config.image) if trial.config.image else None
        runtime = choose_runtime(trial.config.container, image, say)
    except UserError as error:
        yield Result("container", "failed", str(error))
        return
    runtime.save(trial.folder / SAVED)
    if runtime.apptainer:
        yield Result("container", "ok", f"Apptainer {runtime.apptainer_version}")
    else:
        yield Result("container", "not checked", f"probes run natively: {runtime.native_because}")
    if programs := study.programs():
        try:
            with_applications(runtime, programs, say)
            yield Result("application", "not checked", "it is set up, but only `run` launches it")
        except UserError as error:
            yield Result("application", "failed", str(error))
    try:
        run_trial(trial, scheduler, say)
    except UserError as error:
        yield job_failure(error)
        return
    attempts = take_inventory(trial.folder).attempts
    runs = [runfile.read(trial.folder / attempt.path) for attempt in attempts]
    yield from from_runs(runs, trial.config.clients.processes_per_node)
