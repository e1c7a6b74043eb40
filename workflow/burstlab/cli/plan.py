"""`plan`: the cost before spending, or with `--ior` a run's instances as IOR commands."""

from collections import Counter

from burstlab.base.errors import UserError
from burstlab.base.terminal import new_table, note, out
from burstlab.base.units import (
    counted,
    format_duration,
    format_rate,
    format_size,
    listed,
    parse_size,
)
from burstlab.cli.plan_workloads import MOST_SHOWN, show_criteria, show_equivalents
from burstlab.design import ior
from burstlab.design.application import Launched
from burstlab.design.base import Site
from burstlab.design.cost import RunCost, Schedule, schedule
from burstlab.design.growth import BATCH_JOB_FILES, yearly_growth
from burstlab.design.planner import planned_run
from burstlab.design.progress import progress, spacing_advice
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import Run, RunKey, Storage, Target
from burstlab.formats.setting_names import parts_of
from burstlab.launch.adapting import catch_up
from burstlab.launch.remaining_work import RemainingWork, remaining_work
from burstlab.ledger.coverage import changed_methods
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.topics.notes.systems_named import remark_on_systems


def for_measuring(study: Study) -> Study:
    """Return `study.for_measuring()`, and say if its new name turns out to be a new file system."""
    ready = study.for_measuring()
    if ready.filed_as and study.renamed:
        note(
            f"`filesystem.path` is on another mount than when {study.filed_name} was measured, so "
            f"{ready.filed_name} is measured afresh; if the two are one, restore the old name"
        )
    return ready


def note_sorted_sweeps(study: Study) -> None:
    """Name the lists that the design has in another order than the config, or without repeats."""
    custom = {name: executed.settings for name, executed in study.executed.items()}
    keys = [
        f"`{name}.{field}`"
        for name, settings in (study.config.chosen() | custom).items()
        for field, written in settings
        if isinstance(written, list)
        and name not in study.config.workloads
        and field in settings.model_fields_set
        and written != getattr(study.designs[name].settings, field)
        and written != sorted(set(written))
        # Nobody means an order by `[write, read]`, unless the instances run as listed.
        and (field != "directions" or settings.IN_ORDER)
    ]
    if keys:
        note(f"a sweep is sorted, and has each value once; that changes {listed(keys)}")


def _exact(size: int) -> str:
    return f"{format_size(size)} ({size:,} bytes)"


def _print_sizes(costs: dict[str, RunCost]) -> None:
    instances = [instance for cost in costs.values() for instance in cost.sweep]
    sizes = {one.transfer_bytes for one in instances}
    sizes |= {one.size_bytes for one in instances if not one.work}
    settings = (parts_of(one.setting) for one in instances if one.work)
    sizes |= {parse_size(own.get("file_size", "0")) for own in settings}
    sizes |= {file.stripe_bytes for instance in instances for file in instance.files}
    out.print("\nThe config's sizes, in bytes:")
    for size in sorted(sizes - {0}):
        out.print(f"  {format_size(size):>9} = {size:,}")


def note_changed_methods(study: Study, inventory: Inventory) -> None:
    """Say that an experiment's method has changed, until it has runs of the new one."""
    begun = {key.design for key in inventory.satisfied() if key.campaign == study.config.campaign}
    stored = inventory.with_unwanted([], study.selection)
    anew = {name for name, design in study.designs.items() if design.hash not in begun}
    if changed := changed_methods([k for k in stored if k.experiment in anew], study.selection):
        note(changed)


def _calendar_s(study: Study, planned: Schedule, queueing: bool) -> float:
    settings, jobs = study.config.scheduler, len(planned.jobs)
    waits = (jobs - 1) * settings.spacing + queueing * jobs * settings.expected_wait
    return sum(job.seconds for job in planned.jobs) + waits


def _print_forecast(study: Study, ahead: RemainingWork, expected: Schedule) -> None:
    table = new_table("", "Jobs", "Written", "Node-hours", "Calendar")
    for label, own in (("Expected", expected), ("Greatest", ahead.schedule)):
        calendar = format_duration(_calendar_s(study, own, queueing=True))
        written = format_size(own.bytes_written)
        table.add_row(label, f"{len(own.jobs):,}", written, f"{own.node_hours:,.2f}", calendar)
    out.print(
        "\nThe survey adapts, so the figures above are the most that it can take. It is expected "
        "to take this if one target is slow, and less if none is:\n"
    )
    out.print(table)
    budget, spent = study.config.budget, ahead.spent
    if (
        budget.node_hours
        and (left := budget.node_hours - spent.node_hours) < ahead.schedule.node_hours
    ):
        out.print(f"\nIt stops within the {max(left, 0):,.2f} node-hours that the budget has left.")
    if (
        budget.bytes_written
        and (room := budget.bytes_written - spent.bytes_written) < ahead.schedule.bytes_written
    ):
        out.print(f"\nIt stops within the {format_size(max(room, 0))} that the budget has left.")
    if advice := spacing_advice(study):
        out.print(f"\n{advice}")


def _latest_site(study: Study, inventory: Inventory) -> Site:
    """Return the site as the latest run found it, so that no file system has to be looked at."""
    clients, targets = study.config.clients, list[Target]()
    wanted = set(study.wanted())
    if attempts := [own for own in inventory.attempts if own.key in wanted]:
        latest = max(attempts, key=lambda attempt: attempt.start)
        table = runfile.read(study.folder / latest.path, {"targets": ["name", "unusable"]}).tables
        rows = zip(*(column.tolist() for column in table["targets"].values()), strict=True)
        targets = [Target(name) for name, unusable in rows if not unusable]
    return Site(tuple(targets), clients.nodes, clients.processes_per_node)


def _print_growth(study: Study, ahead: RemainingWork, inventory: Inventory) -> None:
    if not any(design.settings.ONCE_A_DAY for design in study.designs.values()):
        return
    site = ahead.site or _latest_site(study, inventory)
    if growth := yearly_growth(study, site, ahead.skipped):
        queued = growth.files + growth.jobs * BATCH_JOB_FILES
        out.print(
            f"Growth:      about {format_size(growth.measurement_bytes)} and {growth.files:,} "
            f"files a year in measurements/ ({queued:,} through a queue), and "
            f"{format_size(growth.derived_bytes)} in results/ and work/, which can be made again"
        )


def show_plan(study: Study) -> None:
    """Print the cost, and then raise UserError if the plan would be refused."""
    study, config = for_measuring(study), study.config
    catch_up(study, inventory := take_inventory(study.folder))
    remark_on_systems(study, inventory)
    ahead = remaining_work(study, inventory, scheduler=None)
    planned = ahead.schedule
    out.print(f"Campaign {config.campaign} on {config.filesystem.system}")
    note_sorted_sweeps(study)
    for experiment, reason in ahead.skipped.items():
        out.print(f"Skipped: {experiment}: {reason}")
    for clause in ahead.skipped_targets:
        out.print(f"Skipped: {clause}")
    for paragraph in progress(study):
        out.print(paragraph)
    if not planned.jobs:
        out.print("Nothing is left to measure.")
        _print_growth(study, ahead, inventory)
        return show_criteria(study)
    note_changed_methods(study, inventory)
    table = new_table("Experiment", "Runs", "Instances", "Nodes", "Written", "Peak space")
    for name, runs in sorted(Counter(key.experiment for key in planned.keys).items()):
        cost = planned.costs[name]
        keys = [key for key in planned.keys if key.experiment == name]
        instances = round(cost.instances * sum(planned.shares.get(key, 1) for key in keys))
        sizes = (format_size(sum(map(planned.written_by, keys))), format_size(cost.peak_bytes))
        table.add_row(name, f"{runs:,}", f"{instances:,}", str(cost.clients), *sizes)
    out.print("", table, sep="\n")
    _print_sizes(planned.costs)
    largest = max(job.clients for job in planned.jobs)
    seconds = sum(job.seconds for job in planned.jobs)
    out.print(
        f"\nJobs:        {len(planned.jobs):,}, of up to {counted(largest, 'node')}\n"
        f"Written:     {_exact(planned.bytes_written)}\n"
        f"Peak space:  {_exact(planned.peak_bytes)}\n"
        f"Inodes:      {planned.peak_files:,} at a time\n"
        f"Node-hours:  about {planned.node_hours:,.2f}, in {format_duration(seconds)} of running "
        f"(assuming {format_rate(config.budget.assumed_bandwidth)} a target or client)"
    )
    if (spent := ahead.spent).node_hours:
        written = format_size(spent.bytes_written)
        out.print(f"Spent:       {spent.node_hours:,.2f} node-hours and {written} before this")
    out.print(
        f"Calendar:    about {format_duration(_calendar_s(study, planned, True))} through a queue "
        f"(assuming {format_duration(config.scheduler.expected_wait)} of waiting a job), "
        f"{format_duration(_calendar_s(study, planned, False))} without"
    )
    _print_growth(study, ahead, inventory)
    if ahead.expected:
        _print_forecast(study, ahead, ahead.expected)
    show_criteria(study)
    if (
        workloads := [name for name in config.workloads if name in planned.costs]
    ) and not ahead.refusals:
        out.print("\nThe workloads, as other tools come closest to them:")
        show_equivalents(study, workloads, MOST_SHOWN)
    if ahead.refusals:
        raise UserError(f"`burstlab run` would refuse this plan: {ahead.refusals[0]}")


def _planned(study: Study, inventory: Inventory, key: RunKey) -> tuple[Run, Storage]:
    """Return the run as its job was given it, or as the next job would be."""
    if key in inventory.satisfied():
        names = {a.job for a in inventory.attempts if a.key == key and a.complete}
        for job in list_jobs(study.measurements):
            if job.record().get("job") in names:
                plan = job.plan()
                return next(run for run in plan.runs if run.key == key), plan.storage
        raise UserError(f"the folder of the job that measured run {key.run} is gone, with its plan")
    if study.designs[key.experiment].policy and key.run != 1:
        catch_up(study, inventory)
        if key not in study.wanted() or not study.decision(key):
            raise UserError(f"--ior: {key.experiment} adapts, and has not laid out run {key.run}")
    storage, site = survey(study)
    skipped = obstacles(study, site)
    if key.experiment in skipped:
        raise UserError(f"{key.experiment} is skipped here: {skipped[key.experiment]}")
    due = {key, *inventory.missing(study.wanted(), study.selection)}
    beside = [other for other in study.wanted() if other.run == key.run and other in due]
    jobs = schedule(study, site, [k for k in beside if k.experiment not in skipped]).jobs
    clients = next(job.clients for job in jobs if key in job.keys)
    return planned_run(study, site, key, clients), storage


def show_ior(study: Study, wanted: str) -> None:
    study = study.for_measuring()
    name, *numbers = wanted.split(":")
    if name in study.config.workloads:
        return show_equivalents(study, [name])
    name = name.replace("-", "_")
    probes = [n for n, design in study.designs.items() if not isinstance(design.settings, Launched)]
    if name not in probes:
        choice = f"choose from {listed(probes)}" if probes else "this one has none"
        raise UserError(f"--ior: {name!r} is no probe or kernel of the study; {choice}")
    if len(numbers) > 2 or not all(map(str.isdecimal, numbers)):
        raise UserError(f"--ior: write it like {name}, {name}:1 or {name}:1:0")
    runs, inventory = study.run_numbers(name), take_inventory(study.folder)
    key = study.key(name, int(numbers[0]) if numbers else runs[0])
    if key.run not in runs and key not in inventory.satisfied():
        raise UserError(f"--ior: {name} has runs {runs[0]} to {runs[-1]}")
    run, storage = _planned(study, inventory, key)
    places = [int(numbers[1])] if numbers[1:] else range(len(run.instances))
    if places[-1] >= len(run.instances):
        raise UserError(f"--ior: that run has instances 0 to {len(run.instances) - 1}")
    for place in places:
        instance = run.instances[place]
        out.print(f"# {name}:{key.run}:{place}, {instance.direction}, {instance.setting}")
        out.print("\n".join(ior.script(instance, storage)), end="\n\n")
