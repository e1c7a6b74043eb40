"""`plan`: the cost before spending."""

from collections import Counter

from burstlab.base.errors import UserError
from burstlab.base.terminal import new_table, note, out
from burstlab.base.units import counted, format_duration, format_rate, format_size, listed
from burstlab.design.cost import RunCost, Schedule
from burstlab.design.study import Study
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.scan import take_inventory


def cost_in_words(schedule: Schedule) -> str:
    return (
        f"{counted(len(schedule.keys), 'run')} in {counted(len(schedule.jobs), 'job')}, writing "
        f"{format_size(schedule.bytes_written)} ({format_size(schedule.peak_bytes)} at a time)"
    )


def note_sorted_sweeps(study: Study) -> None:
    """Name the lists that the design has in another order than the config, or without repeats."""
    custom = {name: executed.settings for name, executed in study.executed.items()}
    keys = [
        f"`{name}.{field}`"
        for name, settings in (study.config.chosen() | custom).items()
        for field, written in settings
        if isinstance(written, list)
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
    sizes: set[int] = set()
    for cost in costs.values():
        for instance in cost.sweep:
            stripes = (file.stripe_bytes for file in instance.files)
            sizes.update([instance.size_bytes, instance.transfer_bytes, *stripes])
    out.print("\nThe config's sizes, in bytes:")
    for size in sorted(sizes - {0}):
        out.print(f"  {format_size(size):>9} = {size:,}")


def show_plan(study: Study) -> None:
    """Raises UserError, after printing, if the plan would be refused."""
    study, config = study.for_measuring(), study.config
    ahead = remaining_work(study, take_inventory(study.folder), scheduler=None)
    schedule = ahead.schedule
    out.print(f"Campaign {config.campaign} on {config.filesystem.system}")
    note_sorted_sweeps(study)
    for experiment, reason in ahead.skipped.items():
        out.print(f"Skipped: {experiment}: {reason}")
    for clause in ahead.skipped_targets:
        out.print(f"Skipped: {clause}")
    if not schedule.jobs:
        out.print("Nothing is left to measure.")
        return
    table = new_table("Experiment", "Runs", "Instances", "Nodes", "Written", "Peak space")
    for name, runs in sorted(Counter(key.experiment for key in schedule.keys).items()):
        cost = schedule.costs[name]
        sizes = (format_size(runs * cost.bytes_written), format_size(cost.peak_bytes))
        table.add_row(name, f"{runs:,}", f"{runs * cost.instances:,}", str(cost.clients), *sizes)
    out.print("", table, sep="\n")
    _print_sizes(schedule.costs)
    largest = max(job.clients for job in schedule.jobs)
    seconds = sum(job.seconds for job in schedule.jobs)
    out.print(
        f"\nJobs:        {len(schedule.jobs):,}, of up to {counted(largest, 'node')}\n"
        f"Written:     {_exact(schedule.bytes_written)}\n"
        f"Peak space:  {_exact(schedule.peak_bytes)}\n"
        f"Node-hours:  about {schedule.node_hours:,.2f}, in {format_duration(seconds)} of running "
        f"(assuming {format_rate(config.budget.assumed_bandwidth)} a target or client)"
    )
    pauses = (len(schedule.jobs) - 1) * config.scheduler.spacing
    queueing = len(schedule.jobs) * config.scheduler.expected_wait
    out.print(
        f"Calendar:    about {format_duration(seconds + pauses + queueing)} through a queue "
        f"(assuming {format_duration(config.scheduler.expected_wait)} of waiting a job), "
        f"{format_duration(seconds + pauses)} without"
    )
    if ahead.refusals:
        raise UserError(f"`burstlab run` would refuse this plan: {ahead.refusals[0]}")
