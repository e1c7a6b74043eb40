"""Tabulate which runs are done, and what the analysis leaves out."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import counted
from burstlab.formats import decisions, runfile
from burstlab.formats.plan import RunKey
from burstlab.ledger.coverage import BY_A_NOTE, RunState, failed_bursts, not_analysed, run_states
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.job_secrets import masked_run
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table


def _masked(study: Path, attempt: Attempt) -> Attempt:
    """Mask why the attempt stopped: an older run's message may quote its command."""
    if not attempt.stopped_because:
        return attempt
    header = masked_run(runfile.read(study / attempt.path, columns={})).header
    return replace(attempt, stopped_because=header.stopped_because)


def _needless(state: RunState, stops: dict[str, decisions.Decision]) -> RunState:
    stop = stops.get(state.key.experiment)
    if stop and state.state != "done" and int(state.key.run) >= stop.run:
        return RunState(state.key, "skipped", f"not needed: {decisions.REASONS[stop.stop]}")
    return state


def _not_due(state: RunState, days_left_out: list[list[int]]) -> RunState:
    """No result is lacking on a day that a note leaves out. A day's run is numbered by its date."""
    lacks = state.state in ("failed", "missing", "missed") and not state.key.imported
    if lacks and any(first <= int(state.key.run) <= last for first, last in days_left_out):
        return replace(state, state="skipped", reason=BY_A_NOTE)
    return state


def _by_folder(noted: dict[str, RunKey]) -> dict[str, str]:
    runs = Counter(folder for folder, _ in {(str(Path(p).parent), key) for p, key in noted.items()})
    return {folder: f"{counted(runs[folder], 'run')} {BY_A_NOTE}" for folder in sorted(runs)}


def run(
    study: Path, inventory: Path, coverage: Path, failures: Path, left_out: Path, **selection: Any
) -> None:
    """Write the three tables. `selection` is the study's, with each experiment's `runs`, and
    the first and last of the `days_left_out` by each note."""
    days_left_out = selection.pop("days_left_out", [])
    campaign, designs, runs = selection["campaign"], selection["designs"], selection.pop("runs")
    listed = Inventory.load(inventory)
    listed = replace(listed, attempts=[_masked(study, attempt) for attempt in listed.attempts])
    keys = [RunKey(campaign, name, designs[name], run) for name in designs for run in runs[name]]
    wanted = listed.with_unwanted(keys, selection)
    firsts = (RunKey(campaign, name, design, 1) for name, design in designs.items())
    latest = {key.experiment: decisions.latest(study / "measurements", key) for key in firsts}
    stops = {name: decision for name, decision in latest.items() if decision and decision.stop}
    noted = {attempt.path: attempt.key for attempt in listed.left_out_by_notes(selection)}
    counting = replace(listed, attempts=[a for a in listed.attempts if a.path not in noted])
    gone = {*noted.values()} - counting.satisfied()
    every = (_needless(state, stops) for state in run_states(listed, wanted))
    every = (_not_due(state, days_left_out) for state in every)
    every = (
        replace(s, reason=BY_A_NOTE) if s.key in gone and s.state == "done" else s for s in every
    )
    states = [{**vars(state.key), **vars(state)} for state in every]
    failed = failed_bursts(counting, wanted)
    unused = (not_analysed(listed, wanted) | _by_folder(noted)).items()
    write_table(coverage, pd.DataFrame(states, columns=columns_of("coverage")))
    write_table(failures, pd.DataFrame(failed, columns=columns_of("failures")))
    write_table(left_out, pd.DataFrame(unused, columns=columns_of("left_out")))
