"""The state of each run that a config asks for, and what an analysis of them leaves out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from burstlab.base.units import counted, listed, some_of
from burstlab.formats.plan import IMPORTED, MOST_RUNS, SEARCH, SYNTHETIC, TRIAGE, RunKey, run_of
from burstlab.ledger.inventory import Inventory

_NEVER_MIXED = {
    SYNTHETIC: "of synthetic data, which never mixes with measurements",
    IMPORTED: "of imported measurements, which never mix with synthetic data",
}
_NO_LONGER_NAMED = "of a design or file system that the config no longer names"
_CHOSEN = "of a triage, which chose what looked slow"
BY_A_NOTE = "left out by a note"
STATES = ("done", "running", "failed", "missing", "missed", "skipped")


@dataclass(frozen=True)
class RunState:
    key: RunKey
    state: str
    reason: str = ""
    log: str = ""


def design_of(key: RunKey) -> tuple[str, str, str]:
    return key.campaign, key.experiment, key.design


def _earlier_days(
    inventory: Inventory, today: RunKey, designs: set[tuple[str, str, str]]
) -> list[RunKey]:
    """List every day since the first on which a job was to measure this daily experiment. A day
    that was measured by an earlier method has that one's design."""
    keys = [key for job in inventory.jobs for key in job.runs]
    keys += [attempt.key for attempt in inventory.attempts]
    own = (k for k in keys if k.experiment == today.experiment and design_of(k) in designs)
    tried = {int(key.run): key for key in own if not key.imported}
    begin, end = (date.fromisoformat(str(n)) for n in (min(tried, default=today.run), today.run))
    days = (run_of(begin + timedelta(number)) for number in range((end - begin).days))
    return [tried.get(day, replace(today, run=day)) for day in days]


def run_states(
    inventory: Inventory, wanted: Sequence[RunKey], skipped: dict[str, str] | None = None
) -> list[RunState]:
    """List the wanted runs, any further ones of their designs that were measured, and past days.

    Without `skipped`, the latest job's word on what the site cannot do is taken, so that no look
    at the file system is needed.
    """
    designs = {design_of(key) for key in wanted}
    if skipped is None:
        campaigns = {key.campaign for key in wanted}
        jobs = [job for job in inventory.jobs if any(k.campaign in campaigns for k in job.runs)]
        skipped = jobs[-1].skipped if jobs else {}
    done = inventory.satisfied()
    last_job = {key: job for job in inventory.jobs for key in job.runs}
    last_attempt = {attempt.key: attempt for attempt in inventory.attempts}
    further = [key for key in last_attempt if key in done and design_of(key) in designs]
    # A day's run is numbered like 20260301, far above any other.
    daily = [key for key in wanted if not key.imported and int(key.run) > MOST_RUNS]
    latest_first = sorted(daily, key=lambda key: -int(key.run))  # Of one day, the config's.
    todays = {key.experiment: key for key in reversed(latest_first)}.values()
    past = dict.fromkeys(day for key in todays for day in _earlier_days(inventory, key, designs))

    def state(key: RunKey) -> RunState:
        job = last_job.get(key)
        if key in done:
            return RunState(key, "done")
        if job and job.running:
            return RunState(key, "running", log=job.log)
        if key.experiment in skipped:
            return RunState(key, "skipped", skipped[key.experiment])
        if job and job.failure:
            return RunState(key, "failed", job.failure, job.log)
        if key in last_attempt:
            return RunState(key, "failed", last_attempt[key].stopped_because)
        if key in past and not job:
            return RunState(key, "missed", "no job was started on that day")
        return RunState(key, "missing", "its file is gone or unreadable" if job else "")

    return [state(key) for key in dict.fromkeys([*past, *wanted, *further])]


def failed_bursts(inventory: Inventory, wanted: Sequence[RunKey]) -> list[tuple[str, int]]:
    """List where bursts of these designs failed, and how many, the worst place first."""
    designs = {design_of(key) for key in wanted}
    failures: Counter[str] = Counter()
    for attempt in inventory.attempts:
        if design_of(attempt.key) in designs:
            failures.update(attempt.failed_bursts)
    return failures.most_common()


def failures_in_words(failures: Sequence[tuple[str, int]]) -> str:
    places = some_of([f"{number:,} on {where}" for where, number in failures], most=4)
    return f"{counted(sum(number for _, number in failures), 'burst')} failed: {places}"


def changed_methods(analysed: Sequence[RunKey], selection: dict[str, Any]) -> str:
    """Say which experiments have runs of an earlier method, and what becomes of those."""
    earlier = selection.get("earlier", {})
    names = {key.experiment for key in analysed if key.design in earlier.get(key.experiment, ())}
    if not names:
        return ""
    return (
        f"Method 1 of {listed(sorted(names))} did not aggregate MPI-IO or HDF5. Its runs are kept "
        "and analysed, with those bursts as `plain`. To measure collective I/O, raise `runs` or "
        "start a new campaign."
    )


def not_analysed(inventory: Inventory, wanted: Sequence[RunKey]) -> dict[str, str]:
    """List the files and folders that are kept but not analysed, each with the reason."""
    designs = {design_of(key) for key in wanted}
    campaigns = {key.campaign for key in wanted}
    others = Counter(design_of(key) for key in {attempt.key for attempt in inventory.attempts})
    reasons = {path: f"not usable: {why}" for path, why in inventory.unreadable.items()}
    elsewhere: Counter[str] = Counter()
    of_triage = {design_of(own.key) for own in inventory.attempts if own.role == TRIAGE}
    for (campaign, experiment, design), runs in sorted(others.items()):
        if design == SEARCH:  # Its topic analyses it.
            continue
        if campaign not in campaigns:
            elsewhere[campaign] += runs
        elif (campaign, experiment, design) not in designs:
            folder = RunKey(campaign, experiment, design, 1).path(Path("measurements"), 1).parent
            what = _NEVER_MIXED.get(design, _NO_LONGER_NAMED)
            what = _CHOSEN if (campaign, experiment, design) in of_triage else what
            reasons[str(folder)] = f"{counted(runs, 'run')} {what}"
    for campaign, runs in elsewhere.items():
        what = f"of another campaign (--campaign {campaign})"
        reasons[f"measurements/{campaign}"] = f"{counted(runs, 'run')} {what}"
    return reasons
