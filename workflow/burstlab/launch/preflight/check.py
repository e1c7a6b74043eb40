"""The checks in order, and the small job that most of them rest on."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.errors import Say, UserError
from burstlab.design.cost import schedule
from burstlab.design.registry import Config
from burstlab.design.site import obstacles, storage_of, survey
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.launch import cache, containers
from burstlab.launch.batch import measure_through
from burstlab.launch.nodes import prepare_applications, prepare_probes
from burstlab.launch.preflight.capacity import capacity
from burstlab.launch.preflight.diagnosis import container_result, from_runs, job_failure
from burstlab.launch.preflight.queue import dry_runs
from burstlab.launch.preflight.result import Result
from burstlab.launch.remaining_work import remaining_work
from burstlab.launch.runtime import SAVED
from burstlab.ledger.jobs import CHECK_FOLDER, list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems.hung import unless_hung

MOST_NODES = 4
_POLL_S = 2


def trial_study(study: Study) -> Study:
    """Return the same site and launch with a tiny design, filed where no analysis will find it."""
    config, storage = study.config.model_dump(mode="json"), storage_of(study)
    config["filesystem"]["path"] = storage.path
    paths = [(config["filesystem"], "server_map")]
    if not containers.keeps_images(study.config.launch.runtime):
        paths.append((config, "image"))
    for section, key in paths:
        section[key] = section[key] and str(study.folder / Path(section[key]).expanduser())
    nodes = min(study.config.clients.nodes, MOST_NODES)
    processes = study.config.clients.processes_per_node
    config |= {"runs": 1, "rounds": 1, "budget": {}, "applications": {}, "workloads": {}}
    del config["acceptance"]
    config["clients"]["nodes"] = nodes
    config["scheduler"] |= {"retries": 0, "spacing": "0s"}
    striped = {"stripe_counts": 4, "stripe_size": "64K", "other_stripe_sizes": []}
    config["experiments"] = {
        "target_saturation": {"clients": nodes, "burst_sizes": "64K"},
        "target_survey": {"clients": nodes, "burst_size": "64K"},
        "striping": {"processes": processes, "total_sizes": processes * 256 * 1024, **striped},
    }
    folder = study.folder / CHECK_FOLDER
    take_inventory(folder)  # Clears the probe files of an earlier check that was killed.
    if any(job.is_running() for job in list_jobs(folder / "measurements")):
        raise UserError("the job of an earlier check has not ended; wait for it, or cancel it")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return Study(folder, Config.model_validate(config))


def check(study: Study, scheduler: str, say: Say) -> Iterator[Result]:
    study = study.for_measuring()
    inventory = take_inventory(study.folder)
    if any(job.running for job in inventory.jobs):
        raise UserError("a job of this study is queued or running, and a check would disturb it")
    storage, site = survey(study)
    skipped = obstacles(study, site)
    keys = [key for key in study.wanted() if key.experiment not in skipped]
    whole = schedule(study, site, keys)
    yield from unless_hung(study.probed_paths, lambda: list(capacity(storage, whole)))
    for reason in remaining_work(study, inventory, scheduler).refusals:
        yield Result("plan", "failed", reason)
    trial = trial_study(study)
    yield from dry_runs(study, schedule(study, site, keys), scheduler)
    if reasons := remaining_work(trial, take_inventory(trial.folder), scheduler).refusals:
        yield Result("job", "not checked", reasons[0])
        return
    cache.forget_failures()
    try:
        runtime = prepare_probes(trial, scheduler, say)
    except UserError as error:
        yield Result("container", "failed", str(error))
        return
    runtime.save(trial.folder / SAVED)
    if not runtime.left_to_job:
        yield container_result(runtime.provenance())
    if study.programs():
        try:
            prepare_applications(runtime, study, say)
            yield Result("application", "not checked", "it is set up, but only `run` launches it")
        except UserError as error:
            yield Result("application", "failed", str(error))
    try:
        skipped = obstacles(trial, survey(trial)[1])
        keys = [key for key in trial.wanted() if key.experiment not in skipped]
        measure_through(trial, keys, scheduler, "check", _POLL_S, say)
    except UserError as error:
        yield job_failure(error, list_jobs(trial.measurements))
        return
    attempts = take_inventory(trial.folder).attempts
    runs = [runfile.read(trial.folder / attempt.path) for attempt in attempts]
    if runtime.left_to_job:
        yield container_result(runs[0].provenance)
    yield from from_runs(runs, trial.config.clients.processes_per_node)
