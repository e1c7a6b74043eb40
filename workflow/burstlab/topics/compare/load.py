"""One side of a comparison, read from `measurements/` by the workflow's own steps."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base import spans
from burstlab.base.errors import UserError
from burstlab.base.times import epoch_seconds
from burstlab.base.units import counted, some_of
from burstlab.bursts.collect import join_runs
from burstlab.bursts.conditions import summary_and_runs
from burstlab.bursts.instances import mark_counted
from burstlab.bursts.provenance import gather
from burstlab.bursts.selection import spans_over, speak_for_all
from burstlab.bursts.workloads import read_workloads
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import WORKLOAD
from burstlab.ledger.coverage import failed_bursts, failures_in_words, not_analysed
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.scan import take_inventory
from burstlab.results.marks import amounts, marks_of
from burstlab.topics.compare.comparison import BYTES
from burstlab.topics.compare.visits import Visits, read_visits
from burstlab.topics.compare.workloads import as_instances, as_visits

_READERS = min(os.cpu_count() or 1, 4)
_MOST_NOTES = 10
LEFT_OUT = "notes leave out"


@dataclass(frozen=True)
class Span:
    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Side:
    study: Study
    name: str
    """Says which of the study's data it is."""
    instances: pd.DataFrame
    """Those that count, and a row like them for each job and setting of a workload."""
    provenance: dict[str, Any]
    notes: list[str]
    visits: Visits

    @property
    def is_recorded(self) -> bool:
        """Whether its software and tunables are known."""
        return bool(self.provenance["jobs"])


def _is_synthetic(study: Study, attempt: Attempt) -> bool:
    recorded = runfile.read(study.folder / attempt.path, columns={}).provenance["config"]
    return bool(recorded.get("synthetic"))


def _is_configured(study: Study, experiment: str, design: str) -> bool:
    own = study.designs.get(experiment)
    return bool(own and design in (own.hash, *own.earlier))


def _designs(study: Study, inventory: Inventory) -> dict[str, str]:
    """Each experiment's design: the config's if the campaign has it, or else its latest.

    The config has usually moved on since an earlier campaign.
    """
    latest: dict[tuple[str, str], Attempt] = {}
    for attempt in sorted(inventory.attempts, key=lambda attempt: -attempt.start):
        if attempt.key.campaign == study.config.campaign and not attempt.key.imported:
            latest.setdefault((attempt.key.experiment, attempt.key.design), attempt)
    designs: dict[str, str] = {}
    for (experiment, design), attempt in latest.items():
        if _is_configured(study, experiment, design):
            designs[experiment] = study.designs[experiment].hash
        elif _is_synthetic(study, attempt) == study.config.synthetic:
            designs.setdefault(experiment, design)
    return designs


def _counted(
    study: Study, inventory: Inventory, attempts: list[Attempt]
) -> tuple[pd.DataFrame, Visits]:
    with tempfile.TemporaryDirectory(prefix="burstlab-") as folder:
        join_runs(study.folder, attempts, pairs := Path(folder, "pairs.h5"), _READERS)
        settings = study.config.analysis.conditions.model_dump()
        with np.errstate(divide="ignore", invalid="ignore"):  # A failed burst may take no time.
            summary, runs = summary_and_runs(pairs, inventory, **settings)
            instances = mark_counted(summary, runs["counted"])
            # As if every burst had ended well, since one target's failure is no loss to the others.
            sound = speak_for_all(mark_counted(summary.assign(status="ok"), runs["counted"]))
            visits = read_visits(pairs, instances, sound)
    return instances[speak_for_all(instances)], visits


def _provenance(study: Study, attempts: list[Attempt]) -> dict[str, Any]:
    usable = {}

    def read(attempt: Attempt) -> dict[str, Any]:
        run = runfile.read(study.folder / attempt.path, {"targets": ["unusable"]})
        # An imported run lists only the targets that it happened to use.
        count = int((run.tables["targets"]["unusable"] == "").sum())
        usable[attempt.path] = 0 if attempt.key.imported else count
        return run.provenance

    document = gather((attempt, read(attempt)) for attempt in attempts)
    for run in document["runs"]:
        run["usable_targets"] = usable[run["path"]]
    return document


def _notes(
    study: Study, inventory: Inventory, attempts: list[Attempt], used: list[Attempt]
) -> list[str]:
    keys = [attempt.key for attempt in attempts]
    own = f"measurements/{study.config.campaign}/"
    notes = [
        f"left out: {path}: {reason}"
        for path, reason in not_analysed(inventory, keys).items()
        if path.startswith(own)
    ]
    measured = {(key.experiment, key.design) for key in keys if not key.imported}
    if older := sorted({own[0] for own in measured if not _is_configured(study, *own)}):
        notes.append(f"measured with a design that the config no longer names: {some_of(older)}")
    if flagged := set(keys) - {attempt.key for attempt in used}:
        notes.append(f"{counted(len(flagged), 'run')} not counted: flagged, misplaced or failed")
    if failures := failed_bursts(inventory, keys):
        notes.append(f"{failures_in_words(failures)}; their instances are not compared")
    return notes


def _operators_notes(study: Study, attempts: list[Attempt], imported: pd.DataFrame) -> list[str]:
    """List those from the side's first result to its last, the latest first if there are many."""
    times = [moment for attempt in attempts for moment in (attempt.start, attempt.end)]
    times += list(epoch_seconds(imported["start"]).dropna()) if len(imported) else []
    marks = marks_of(**study.noted) if times else []
    met = [
        f"note of {m.in_words()}" for m in marks if m.meets(study.system, min(times), max(times))
    ]
    more = len(met) - _MOST_NOTES
    return [f"{counted(more, 'earlier note')} in the config", *met[more:]] if more > 0 else met


def _imported(
    results: pd.DataFrame | None, span: Span | None, without: Sequence[spans.Span]
) -> tuple[pd.DataFrame, list[str], int]:
    """Return the side's results, remarks on them, and how many more notes leave out."""
    if results is None or results.empty:
        return pd.DataFrame(), [], 0
    starts, notes = epoch_seconds(results["start"]), []
    if undated := starts.isna().sum():
        what = "are left out" if span else "count as one sitting"
        notes.append(f"imported results without a time {what}: {undated:,}")
    results = results[starts.between(span.start, span.end, "left")] if span else results
    noted = spans_over(results, without) > 0
    results = results[~noted]
    if failed := (results["status"] != "ok").sum():
        notes.append(f"{counted(failed, 'imported result')} failed, and cannot be compared")
    return results, notes, int(noted.sum())


def _nothing_there(study: Study, inventory: Inventory, span: Span | None) -> UserError:
    campaign = study.config.campaign
    if span:
        return UserError(f"campaign {campaign} of {study.folder} has no usable results {span.name}")
    others = sorted({attempt.key.campaign for attempt in inventory.attempts} - {campaign})
    fix = f"choose from {some_of(others)} with --campaigns" if others else "measure or import some"
    return UserError(f"{study.folder} has no usable runs in campaign {campaign}; {fix}")


def read_side(study: Study, imported: pd.DataFrame | None = None, span: Span | None = None) -> Side:
    """`imported` has other tools' results, with `RESULT_COLUMNS`."""
    inventory, campaign = (
        take_inventory(study.folder).named(study.joined_names),
        study.config.campaign,
    )
    if span:
        # A job is on one side, whole.
        began = {
            own.job: own.start for own in sorted(inventory.attempts, key=lambda own: -own.start)
        }
        within = [own for own in inventory.attempts if span.start <= began[own.job] < span.end]
        inventory = replace(inventory, attempts=within)
    selection: dict[str, Any] = study.selection | {"designs": _designs(study, inventory)}
    attempts = inventory.attempts_of(**selection)
    noted = inventory.left_out_by_notes(selection)
    imported, remarks, results = _imported(imported, span, study.spans_left_out)
    left_out = amounts({"run": len({one.key for one in noted}), "imported result": results})
    remarks += [f"{LEFT_OUT} {left_out}"] if left_out else []
    if not attempts and imported.empty:
        if left_out:
            which = f"{study.folder} has {span.name if span else f'in campaign {campaign}'}"
            raise UserError(f"{LEFT_OUT} all that {which} ({left_out}); remove an `exclude`")
        raise _nothing_there(study, inventory, span)
    of_bursts = [attempt for attempt in attempts if attempt.role != WORKLOAD]
    bursts, visits = (
        _counted(study, inventory, of_bursts) if of_bursts else (pd.DataFrame(), Visits())
    )
    workloads = read_workloads(study.folder, attempts)
    own = as_instances(workloads.results)
    parts = [rows for rows in (bursts.assign(unit=BYTES), own, as_instances(imported)) if len(rows)]
    if not parts:
        raise UserError(
            f"no run of campaign {campaign} in {study.folder} counts: each was flagged, misplaced "
            "or failed; `burstlab analyse` lists them in results/tables/runs.csv"
        )
    paths = set(bursts.get("path", ()))
    ran = set(zip(own.get("experiment", ()), own.get("job", ()), strict=True))
    used = [one for one in attempts if one.path in paths or (one.key.experiment, one.job) in ran]
    gone = {one.path for one in noted}
    counting = replace(inventory, attempts=[a for a in inventory.attempts if a.path not in gone])
    notes = [*_notes(study, counting, attempts, used), *remarks]
    notes += _operators_notes(study, [*attempts, *noted], imported)
    name = span.name if span else f"campaign {campaign}" if attempts else "imported results"
    instances, visits = pd.concat(parts, ignore_index=True), visits.joined(as_visits(workloads))
    return Side(study, name, instances, _provenance(study, used), notes, visits)
