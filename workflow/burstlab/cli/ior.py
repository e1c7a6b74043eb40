"""`plan --ior`: a run's instances as IOR commands."""

from burstlab.base.errors import UserError
from burstlab.base.terminal import out
from burstlab.base.units import listed
from burstlab.design import ior
from burstlab.design.application import Launched
from burstlab.design.cost import schedule
from burstlab.design.planner import planned_run
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.formats.plan import Run, RunKey, Storage
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory


def _run(study: Study, inventory: Inventory, key: RunKey) -> tuple[Run, Storage]:
    """As its job was given it, or as the next job would be."""
    done = inventory.satisfied()
    if key in done:
        names = {it.job for it in inventory.attempts if it.key == key and it.complete}
        for job in list_jobs(study.measurements):
            if job.record().get("job") in names:
                plan = job.plan()
                return next(run for run in plan.runs if run.key == key), plan.storage
        raise UserError(f"the folder of the job that measured run {key.run} is gone, with its plan")
    storage, site = survey(study)
    skipped = obstacles(study, site)
    if key.experiment in skipped:
        raise UserError(f"{key.experiment} is skipped here: {skipped[key.experiment]}")
    beside = [it for it in study.wanted() if it.run == key.run and it not in done]
    jobs = schedule(study, site, [it for it in beside if it.experiment not in skipped]).jobs
    clients = next(job.clients for job in jobs if key in job.keys)
    return planned_run(study, site, key, clients), storage


def show_ior(study: Study, wanted: str) -> None:
    study = study.for_measuring()
    name, *numbers = wanted.split(":")
    name = name.replace("-", "_")
    probes = [
        it for it, design in study.designs.items() if not isinstance(design.settings, Launched)
    ]
    if name not in probes:
        choice = f"choose from {listed(probes)}" if probes else "this one has none"
        raise UserError(f"--ior: {name!r} is no probe or kernel of the study; {choice}")
    if len(numbers) > 2 or not all(it.isdecimal() for it in numbers):
        raise UserError(f"--ior: write it like {name}, {name}:1 or {name}:1:0")
    runs, inventory = study.run_numbers(name), take_inventory(study.folder)
    key = study.key(name, int(numbers[0]) if numbers else runs[0])
    if key.run not in runs and key not in inventory.satisfied():
        raise UserError(f"--ior: {name} has runs {runs[0]} to {runs[-1]}")
    run, storage = _run(study, inventory, key)
    places = [int(numbers[1])] if numbers[1:] else range(len(run.instances))
    if places[-1] >= len(run.instances):
        raise UserError(f"--ior: that run has instances 0 to {len(run.instances) - 1}")
    for place in places:
        instance = run.instances[place]
        out.print(f"# {name}:{key.run}:{place}, {instance.direction}, {instance.setting}")
        out.print("\n".join(ior.script(instance, storage)), end="\n\n")
