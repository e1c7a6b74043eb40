"""What the analysis left out or joined, and why."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from burstlab.base.units import capitalised, counted, format_size, listed
from burstlab.report.methods.evidence import Evidence
from burstlab.topics.history.settings import Rows

_MOST_NOTES = 30
_RUNS_STATES = {
    "failed": "failed or stopped early (what they had finished counts)",
    "missed": "were missed (no job started on their day)",
    "missing": "had not been measured",
    "skipped": "were skipped",
}


def _instances(study: Evidence) -> Iterator[str]:
    rows, runs = study.instances, study.runs
    out = rows[~rows["counted"].astype(bool)]
    reasons = {
        "had a failed burst": out["status"] == "failed",
        "had files that did not lie where they were planned": ~out["placed_as_asked"].astype(bool),
        "were only partly seen by the timing library": out["half_seen"].astype(bool),
        "were cut off too early to bound their time": out["status"] == "at_least",
        "belonged to a flagged run": pd.Series(True, out.index),
    }
    left, counts = pd.Series(True, out.index), []
    for reason, which in reasons.items():
        if count := int((which & left).sum()):
            counts.append(f"{count:,} that {reason}")
        left &= ~which
    if counts:
        yield f"Of {counted(len(rows), 'instance')}, we left out {listed(counts)}."
    if bounded := int((rows["counted"].astype(bool) & (rows["status"] == "at_least")).sum()):
        yield (
            f"{counted(bounded, 'instance')} had not finished when their job ended but were "
            "already slower than their equivalents, and count at their upper bound."
        )
    shift = study.analysis["conditions"]["shift"]
    flags = {
        "shifted": f"a change of bandwidth midway by a factor of {shift:g} or more",
        "overlapped": "overlapping another probe",
        "stand_in": "clients that shared a host, where other runs had real nodes",
    }
    for flag, what in flags.items():
        if len(flagged := runs[runs[flag].astype(bool)]):
            dropped = int((~flagged["counted"].astype(bool)).sum())
            fate = f"{dropped:,} left out" if dropped else "kept"
            yield f"Runs flagged for {what}: {len(flagged):,} ({fate})."


def _runs(study: Evidence) -> Iterator[str]:
    states = study.table("coverage", "state")["state"].value_counts()
    for state, what in _RUNS_STATES.items():
        if state in states:
            yield f"Planned runs that {what}: {states[state]:,} of {states.sum():,}."
    reasons = study.table("left_out", "reason")["reason"]
    count = sum(reason.startswith("not usable") for reason in reasons)
    for name in ("observation_files", "tool_files"):
        count += int(study.table(name, "problem")["problem"].notna().sum())
    count += int((~study.table("job_files", "readable")["readable"].astype(bool)).sum())
    if count:
        yield f"Stored files that were damaged or copies, and were not analysed: {count:,}."
    kept: dict[str, int] = defaultdict(int)
    for reason in reasons:
        if match := re.fullmatch(r"([\d,]+) runs? (of .*?)(?: \(--.*)?", reason):
            kept[match[2]] += int(match[1].replace(",", ""))
    for why, count in kept.items():
        yield f"Not analysed: {counted(count, 'run')} {study.plain(why)}."


def _observations(study: Evidence) -> Iterator[str]:
    settings = study.analysis["year"]["rows"]
    filters = Rows(**settings).reasons(study.some)
    counts = dict(study.table("observation_filters", "setting", "left_out").to_numpy().tolist())
    if parts := [f"{counts[key]:,} that {why}" for key, why in filters.items() if counts.get(key)]:
        yield f"Of the observations, we left out {listed(parts)}."
    if ends := [f"{key} {settings[key]}" for key in ("since", "before") if counts.get(key)]:
        yield (
            f"Only the observations {listed(ends)} are shown. Peaks and shifts of level were found "
            "in the whole history."
        )
    if failed := int(study.table("histories", "failed")["failed"].sum()):
        yield f"Observations without a rate, since their probe failed or was missed: {failed:,}."


def _imports(study: Evidence) -> Iterator[str]:
    logs = study.table("jobs", "copy_of", "status")
    doubtful = logs["copy_of"].isna() & logs["status"].isin(["bad_counters", "suspect", "partial"])
    if count := int(doubtful.sum()):
        yield f"Darshan logs left out of averages, for partial or doubtful counters: {count:,}."
    if len(logs):
        settings = study.analysis["darshan"]
        fewest = settings["least_processes"]
        yield (
            f"A project's averages leave out jobs that moved under "
            f"{format_size(settings['least_size'])}"
            + (f", or had fewer than {fewest:,} processes." if fewest > 1 else ".")
        )
    states = study.table("workload_results", "status")["status"]
    if count := int(states.isin(["failed", "overlapped"]).sum()):
        yield f"Workload results left out, for errors or for overlapping a probe: {count:,}."
    for row in study.table("withdrawals", "kind", "files", "reason").itertuples():
        why = f": {study.plain(row.reason).rstrip('.')}" if isinstance(row.reason, str) else ""
        yield f"An import ({row.kind}, {counted(row.files, 'stored file')}) was withdrawn{why}."


def _notes(study: Evidence) -> Iterator[str]:
    if not study.has("notes"):
        return
    notes = study.table("notes").query("exclude").to_dict("records")
    observed = (
        study.table("noted_observations", "note", "left_out").groupby("note")["left_out"].sum()
    )
    for note in notes[:_MOST_NOTES]:
        counts = {
            "run": note["runs_left_out"] + note["triages_left_out"],
            "imported result": note["results_left_out"],
            "observation": observed.get(note["note"], 0),
        }
        amounts = listed([counted(int(count), noun) for noun, count in counts.items() if count])
        days = " to ".join(dict.fromkeys([note["from"], note["to"]]))
        on = f" on {study.some(note['systems'].split(';'))}" if pd.notna(note["systems"]) else ""
        yield f"We left out {days}{on} ({study.plain(note['text'])}): {amounts or 'no data'}."
    if len(notes) > _MOST_NOTES:
        yield f"{counted(len(notes) - _MOST_NOTES, 'further period')} left out: see notes.csv."


def _joined(study: Evidence) -> Iterator[str]:
    former: dict[str, list[str]] = defaultdict(list)
    for name, shown in study.joined_names.items():
        former[shown] += [name] if name != shown else []
    for shown, names in former.items():
        if names:
            named = f"what was recorded as {study.some(names)}"
            yield capitalised(
                f"{named} was taken to be the same file system as {study.plain(shown)}."
            )


def exclusions(study: Evidence) -> list[str]:
    writers = (_instances, _runs, _observations, _imports, _notes, _joined)
    return [line for write in writers for line in write(study)]
