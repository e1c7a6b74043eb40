"""The feature vector of a time span (Lockwood et al. 2018, section III-A)."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import Say
from burstlab.base.units import format_duration, format_time, some_of
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.kept import kept_files
from burstlab.telemetry.lookup import Lookup
from burstlab.telemetry.metrics import COLUMNS, CPU, FACTORS, REDUCTIONS, STATES, TRAFFIC
from burstlab.telemetry.reduce import Missing, coverage, load, traffic
from burstlab.telemetry.series import WHOLE

Counts = Mapping[str, float | None]
"""A job's own bytes, operations, opens and stats: None or NaN where they are unknown."""


@dataclass
class Vector:
    values: dict[str, float] = field(default_factory=lambda: dict.fromkeys(COLUMNS, math.nan))
    notes: dict[str, str] = field(default_factory=dict)
    """For each metric and factor, where it comes from or why it is missing."""

    @contextmanager
    def noting_why_missing(self, name: str) -> Iterator[None]:
        try:
            yield
        except Missing as why:
            self.notes[name] = str(why)


def feature_vector(archive: Archive, start: float, end: float, own: Counts) -> Vector:
    vector, lookup, known = Vector(), Lookup(archive, start, end), {}
    for metric in STATES:
        with vector.noting_why_missing(metric):
            state = lookup.state(metric)
            vector.values[metric] = state.value
            which = "" if state.part == WHOLE else f"{state.part}, "
            vector.notes[metric] = f"{which}{state.source} at {format_time(state.time)}"
    for metric in (*TRAFFIC, *CPU) if start < end else ():
        with vector.noting_why_missing(metric):
            source, intervals = lookup.intervals(metric)
            known[metric] = intervals
            reduced = load(intervals) if metric in CPU else traffic(intervals)
            vector.values |= {f"fs_{metric}_{how}": float(reduced[how]) for how in REDUCTIONS}
            if metric in CPU:
                vector.values[metric] = reduced["mean"]
            parts = f", {intervals.parts} parts" if intervals.parts > 1 else ""
            vector.notes[metric] = f"{source}{parts}, over {format_duration(intervals.seconds)}"
    for factor, (count, metrics) in FACTORS.items():
        with vector.noting_why_missing(factor):
            if lacking := [metric for metric in metrics if metric not in known]:
                raise Missing(f"needs {lacking[0]}")
            if (amount := own[count]) is None or not 0 <= amount < math.inf:
                raise Missing(f"needs the job's own {count}")
            vector.values[factor] = coverage(amount, [known[metric] for metric in metrics])
    return vector


def features(
    study_folder: Path, spans: pd.DataFrame, say: Say, renamed: Mapping[str, str] = {}
) -> pd.DataFrame:
    """Return `COLUMNS` for each row of `spans`, with NaN for what is not known.

    `spans` has `system`, `start` and `end` in epoch seconds, and the job's own `bytes`,
    `operations`, `opens` and `stats`. A span with no end has the states at its start.
    """
    counts = [count for count, _ in FACTORS.values()]
    rows = spans.reindex(columns=["start", "end", *counts]).astype(float).reset_index(drop=True)
    rows["end"] = rows["end"].where(np.isfinite(rows["end"]) & (rows["end"] > rows["start"]))
    rows["end"] = rows["end"].fillna(rows["start"])
    rows["system"] = spans["system"].to_numpy()
    values = np.full((len(rows), len(COLUMNS)), np.nan)
    # In the order of time, so that the probes of a day share what is read.
    dated = rows[np.isfinite(rows["start"])].sort_values("start")
    systems = dated["system"].dropna().unique()
    archives = {system: Archive(study_folder, str(system), say, renamed) for system in systems}
    for place, span in dated.to_dict("index").items():
        if (archive := archives.get(span["system"])) and archive.files:
            vector = feature_vector(archive, span["start"], span["end"], span)
            values[place] = list(vector.values.values())
    if archives and not any(own.files for own in archives.values()) and kept_files(study_folder):
        names = some_of(list(map(str, archives)))
        say(f"none of the study's telemetry is of {names}; import it with --system and that name")
    return pd.DataFrame(values, spans.index, COLUMNS)
