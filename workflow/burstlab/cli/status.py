"""`status`: how far the study has got."""

import csv
from collections import Counter, defaultdict

from burstlab.base.commands import CommandFailed
from burstlab.base.terminal import new_table, out
from burstlab.base.units import counted, format_time, some_of, to_the_minute
from burstlab.design.progress import progress
from burstlab.design.study import Study
from burstlab.formats.plan import SEARCH, RunKey
from burstlab.launch.adapting import catch_up
from burstlab.ledger import coverage
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.ticket import Ticket
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.lasting import lasting_outages
from burstlab.topics.notes.systems_named import remark_on_systems


def _in_the_queue(ticket: Ticket) -> str:
    try:
        state = ticket.state()
    except CommandFailed as error:
        return f"its state is unknown ({error})"
    return f"{state.phase} ({state.detail})" if state.detail else state.phase


def _uncounted_runs(study: Study) -> int:
    path = study.folder / "results" / "tables" / "runs.csv"
    if not path.exists():
        return 0
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["campaign"] == study.config.campaign]
    return sum(row["counted"] == "False" for row in rows)


def _name(study: Study, key: RunKey) -> str:
    earlier = study.selection.get("earlier", {}).get(key.experiment, [])
    if key.design in earlier:
        return f"{key.experiment} (method {earlier.index(key.design) + 1})"
    return key.experiment


def show_status(study: Study) -> None:
    catch_up(study, inventory := take_inventory(study.folder))
    remark_on_systems(study, inventory)
    wanted = inventory.with_unwanted(study.wanted(), study.selection)
    runs = coverage.run_states(inventory, wanted)
    counts = Counter((_name(study, run.key), run.state) for run in runs)
    table = new_table("Runs of", *(state.capitalize() for state in coverage.STATES))
    for experiment in dict.fromkeys(_name(study, key) for key in wanted):
        table.add_row(experiment, *(str(counts[experiment, state]) for state in coverage.STATES))
    out.print(f"Campaign {study.config.campaign} on {study.config.filesystem.system}\n")
    own = (a for a in inventory.attempts if a.key.campaign == study.config.campaign)
    triages = {attempt.job: attempt.start for attempt in own if attempt.key.design == SEARCH}
    if runs or not triages:
        out.print(table if runs else "It has no runs.")
    if triages:
        latest = to_the_minute(format_time(max(triages.values())))
        out.print(f"It has {counted(len(triages), 'triage')}, the latest from {latest} UTC.")
    for paragraph in progress(study):
        out.print(f"\n{paragraph}")

    by_cause: dict[tuple[str, str, str], dict[str, list[str]]] = defaultdict(dict)
    for run in runs:
        if run.reason or run.log:
            of_cause = by_cause[run.state, run.reason, run.log]
            of_cause.setdefault(_name(study, run.key), []).append(str(run.key.run))
    for (state, reason, log), experiments in by_cause.items():
        step = -1 if state == "missed" else 1  # The latest days first.
        listed = (f"{name} run {some_of(own[::step], 30)}" for name, own in experiments.items())
        which = "; ".join(experiments if state == "skipped" else listed)
        out.print(f"\n{state.capitalize()}: {which}")
        if reason:
            out.print(f"  Why: {reason}")
        if log:
            out.print(f"  Log: {study.folder / log}")
    if changed := coverage.changed_methods(wanted, study.selection):
        out.print(f"\n{changed}")
    if failures := coverage.failed_bursts(inventory, wanted):
        out.print(f"\n{coverage.failures_in_words(failures)}")
    if uncounted := _uncounted_runs(study):
        daily = {design.settings.ONCE_A_DAY for design in study.designs.values()} == {True}
        fix = "" if daily else "Raise `runs` to make up for them."
        out.print(f"\nDone, but flagged and not counted: {counted(uncounted, 'run')}. {fix}")
    for batch_job in list_jobs(study.measurements)[-1:]:
        if (ticket := batch_job.ticket()) and batch_job.is_running():
            out.print(f"\n{ticket}: {_in_the_queue(ticket)}")
    for path, reason in coverage.not_analysed(inventory, wanted).items():
        out.print(f"\nKept, but not analysed: {path}: {reason}")
    for job in inventory.jobs:
        for folder in job.leftovers:
            out.print(f"\nProbe files that could not be removed: {folder}")
    if (report := study.folder / "results" / "report.html").exists():
        out.print(f"\nReport: {report}")
    analysed = Analysed.load(study.folder)
    if analysed and analysed.selection["campaign"] == study.config.campaign:
        for summary in lasting_outages(study.folder):
            out.print(f"\nOutage, as of the latest analysis: {summary}")
