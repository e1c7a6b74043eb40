"""Flagging runs whose conditions were doubtful (Xie et al. 2020, section 3)."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.times import iso_times
from burstlab.bursts.instances import EQUIVALENT, PAIR_COLUMNS, pools_of, summarise
from burstlab.bursts.pairs import batches, read_frame
from burstlab.ledger.inventory import Inventory
from burstlab.results.arrays import save_arrays
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table

_FEWEST_A_SIDE = 3
_FALSE_ALARMS = 0.01


@cache
def _critical(count: int, splits: int) -> float:
    return float(special.stdtrit(count - 2, 1 - _FALSE_ALARMS / (2 * splits)))


def level_shift(residuals: np.ndarray) -> float:
    """The ratio of the later level to the earlier, at the clearest split; NaN if none is clear.

    Every split gets a t test, at a level that allows for having tried them all. The test is on
    ranks, so that a few stragglers in a row are not taken for a shift.
    """
    count = len(residuals)
    before = np.arange(_FEWEST_A_SIDE, count - _FEWEST_A_SIDE + 1)
    if not len(before):
        return np.nan
    ranked = np.sort(residuals)
    centred = (ranked.searchsorted(residuals) + ranked.searchsorted(residuals, "right") - count) / 2
    centred[np.isnan(residuals)] = np.nan
    between = np.cumsum(centred)[before - 1] ** 2 * count / (before * (count - before))
    best = int(between.argmax())
    within = ((centred**2).sum() - between[best]) / (count - 2)
    if between[best] <= max(_critical(count, len(before)) ** 2 * within, 0):
        return np.nan
    split = before[best]
    return float(np.exp(np.median(residuals[split:]) - np.median(residuals[:split])))


def overlaps(attempts: pd.DataFrame, everything: pd.DataFrame) -> np.ndarray:
    """Whether each attempt shares time and file system with another job's attempt."""
    overlapped = np.zeros(len(attempts), bool)
    for system, rows in attempts.groupby("system").indices.items():
        others = everything[everything["system"] == system].sort_values("start")
        start, end, job = (others[column].to_numpy() for column in ("start", "end", "job"))
        own = attempts.iloc[rows]
        # Only those from the first that ends late enough, to the last that starts early enough.
        firsts = np.fmax.accumulate(end).searchsorted(own["start"], "right")
        near = map(slice, firsts, start.searchsorted(own["end"]))
        for row, span, began, name in zip(rows, near, own["start"], own["job"], strict=True):
            overlapped[row] = (job[span][end[span] > began] != name).any()
    return overlapped


def _flag_runs(
    summary: pd.DataFrame, attempts: pd.DataFrame, everything: pd.DataFrame, shift: float
) -> pd.DataFrame:
    """Return a row per attempt. `everything` has the time spans of all campaigns and designs."""
    wanted = [*EQUIVALENT, "aggregate_bytes_per_s", "attempt_row"]
    finished = summary.loc[summary["status"] == "ok", wanted]
    logs = np.log(finished["aggregate_bytes_per_s"].astype(float))
    residuals = logs - logs.groupby([finished[c] for c in EQUIVALENT]).transform("median")
    by_attempt, values = residuals.groupby(finished["attempt_row"]).indices, residuals.to_numpy()
    shifts = {row: level_shift(values[own]) for row, own in by_attempt.items()}

    def number_of(which: pd.Series) -> pd.Series:
        return which.astype(int).groupby(summary["attempt_row"]).sum()

    runs = attempts.assign(
        instances=summary.groupby("attempt_row").size(),
        failed_instances=number_of(summary["status"] == "failed"),
        unfinished_instances=number_of(summary["status"] == "at_least"),
        misplaced_instances=number_of(~summary["placed_as_asked"]),
        half_seen_instances=number_of(summary["half_seen"]),
        shift=pd.Series(shifts, dtype=float),
        overlapped=(number_of(summary["rival_probe"]) > 0) | overlaps(attempts, everything),
    )
    runs["shifted"] = np.abs(np.log(runs["shift"])) >= np.log(shift)
    # A trial on one host must not be pooled with later runs on real nodes.
    emulated = runs["hosts"] < runs["clients"]
    real = (runs["clients"] > 1) & ~emulated
    return runs.assign(stand_in=emulated & real.groupby(runs["experiment"]).transform("any"))


def summary_and_runs(
    pairs: Path, inventory: Inventory, shift: float, count_shifted: bool, count_overlapped: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Reduce pairs.h5 to one row for each instance, and one with flags for each attempt."""
    instances, attempts = read_frame(pairs, "instances"), read_frame(pairs, "attempts")
    pools = read_frame(pairs, "targets", ["pool"])["pool"]
    parts = []
    for rows, batch in batches(pairs, PAIR_COLUMNS):
        part = summarise(batch, instances.iloc[rows].reset_index(drop=True), attempts)
        parts.append(part.assign(pool=pools_of(batch, pools)))
    summary = pd.concat(parts, ignore_index=True)
    spans = [vars(attempt) for attempt in inventory.attempts]
    everything = pd.DataFrame(spans, columns=["job", "system", "start", "end"])
    runs = _flag_runs(summary, attempts, everything, shift)
    excused = (count_shifted | ~runs["shifted"]) & (count_overlapped | ~runs["overlapped"])
    return summary, runs.assign(counted=excused & ~runs["stand_in"])[columns_of("runs")]


def run(pairs: Path, inventory: Path, table: Path, summary: Path, **conditions: Any) -> None:
    summarised, runs = summary_and_runs(pairs, Inventory.load(inventory), **conditions)
    save_arrays(summary, summarised)
    write_table(table, runs.assign(start=iso_times(runs["start"]), end=iso_times(runs["end"])))
