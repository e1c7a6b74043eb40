"""Holding `targets_within` against the gap between the slowest target and the fastest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.units import counted, some_of
from burstlab.formats.plan import DATA_OPERATIONS
from burstlab.formats.setting_names import is_about, parts_of
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.workload_rates import NAMED, dof_of, heaviest
from burstlab.topics.acceptance.judgement import Judgement, Named, errors_in
from burstlab.topics.acceptance.outcome import Criterion, Outcome, worst
from burstlab.topics.acceptance.wording import figure

_CANDIDATES = 300
"""At each end, for the widest gap."""
_NONE = (
    "no workload loaded single targets side by side; that takes Lustre or "
    "`filesystem.directories`, and a file of one stripe or a directory for each process, "
    "which only some users may place on an MDT"
)


def _about(criterion: Criterion, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that the criterion applies to. Each setting is looked at once."""
    names = list(table[NAMED].itertuples(index=False))
    applies = {own: is_about(criterion, *own) for own in set(names)}
    return table[np.array([applies[own] for own in names], bool)]


def _held_against(criterion: Criterion, rows: pd.DataFrame) -> pd.DataFrame:
    """Choose among the criterion's rows of `workload_targets`."""
    if rows.empty:
        return rows
    on_data = rows["operation"].isin(DATA_OPERATIONS)
    if on_data.any() or not (criterion["workload"] or criterion["operation"]):
        rows = rows[on_data]
    rows = heaviest(rows)
    cached = rows["cached"].astype(bool)
    return rows if cached.all() else rows[~cached]


def _widest_gap(rows: pd.DataFrame, errors: float) -> float:
    """Return the largest gap between two targets, each gap moved by that many standard errors."""
    level, error = np.log1p(rows["effect"].to_numpy(float)), rows["log_error"].to_numpy(float)
    if len(rows) < 2:
        return np.nan
    fast = np.argsort(-level - errors * error)[:_CANDIDATES, None]
    slow = np.argsort(level - errors * error)[None, :_CANDIDATES]
    gaps = level[fast] - level[slow] + errors * np.hypot(error[fast], error[slow])
    return float(-np.expm1(-max(gaps[fast != slow].max(), 0)))


def _of_setting(names: Named, rows: pd.DataFrame, most: float) -> Judgement:
    """The intervals of all pairs' gaps hold together."""
    seen, judged = rows[rows["jobs"] > 0], rows[rows["jobs"] >= MIN_JOBS]
    errors = special.stdtrit(dof_of(rows["jobs"]), 1 - ALPHA / (len(rows) * (len(rows) - 1)))
    own = Judgement(
        measured=1 - (1 + seen["effect"].min()) / (1 + seen["effect"].max()),
        low=_widest_gap(judged, -errors),
        high=_widest_gap(judged, errors) if len(judged) == len(rows) else np.nan,
        workload=names[0],
        operation=names[1],
        setting=names[2],
        jobs=int(rows["jobs"].min()),
        cached=bool(rows["cached"].any()),
    )
    kind = rows["kind"].iloc[0]
    if own.low > most:
        slowest, fastest = judged.sort_values("effect")["name"].iloc[[0, -1]]
        return own.because(
            Outcome.FAIL, f"{slowest} is the slowest {kind}, and {fastest} the fastest"
        )
    if len(out := rows[(rows["unusable"].fillna("") != "") & (rows["jobs"] < MIN_JOBS)]):
        named = some_of([f"{row.name} ({row.unusable})" for row in out.itertuples()], 3)
        fix = "mend that and add runs, give other hardware a `pool`, or exclude it"
        return own.because(Outcome.UNDECIDED, f"{named} could not be measured; {fix}")
    if own.cached:
        return own.because(
            Outcome.UNDECIDED, "its figures are cached, and such a figure never passes"
        )
    if own.high <= most:
        on_data = rows["bytes_per_s"].notna().any()
        load = rows["bytes_per_s" if on_data else "ops_per_s"].median()
        each = figure(load, "bytes/s" if on_data else "operations/s")
        return own.because(
            Outcome.PASS, f"{counted(len(rows), kind)} at {each} each; a heavier load may part them"
        )
    if len(judged) < len(rows) and rows["jobs"].max() >= MIN_JOBS:
        lacking = (
            f"{len(rows) - len(judged):,} of {counted(len(rows), kind)} had under {MIN_JOBS} jobs"
        )
        return own.because(Outcome.UNDECIDED, f"{lacking}; use a process for each, or raise `runs`")
    half_width = np.log((1 - own.measured) / (1 - own.high))
    # Of many targets, some are far apart by chance alone, and that too shrinks with more jobs.
    likely = own.measured if own.low > 0 else 0
    return own.needing_jobs(half_width, abs(np.log((1 - most) / (1 - likely))))


def _kind(operation: str, setting: str) -> tuple[str, str]:
    return operation, parts_of(setting).get("pool", "")


def _unmeasured(
    criterion: Criterion, targets: pd.DataFrame, planned: Sequence[Sequence[str]], on_data: bool
) -> str:
    """Return an operation or a pool that the config will load target by target, and has not yet."""
    seen = {
        _kind(row.operation, row.setting) for row in targets.drop_duplicates(NAMED).itertuples()
    }
    for workload, operation, setting in planned:
        parts = parts_of(setting)
        alone = "shared" not in parts.values() and parts.get("stripe_count", "1") == "1"
        wanted = (
            is_about(criterion, workload, operation, setting)
            and (operation in DATA_OPERATIONS) == on_data
        )
        side_by_side = int(parts["clients"]) * int(parts["processes"]) > 1
        if wanted and alone and side_by_side and _kind(operation, setting) not in seen:
            return f"{workload} {operation}" + (
                f" in the pool {parts['pool']}" if "pool" in parts else ""
            )
    return ""


def judge_spread(
    criterion: Criterion,
    results: pd.DataFrame,
    targets: pd.DataFrame,
    planned: Sequence[Sequence[str]],
) -> Judgement:
    """It has to hold for each operation, and within each pool."""
    results = _about(criterion, results[results["source"] == "burstlab"])
    targets = _about(criterion, targets)
    errors = errors_in(results)
    if (rows := _held_against(criterion, targets)).empty:
        unmeasured = Judgement().needing_jobs(np.nan, np.nan)
        return Judgement(reason=errors or _NONE) if len(results) or not planned else unmeasured
    judged = [
        _of_setting(names, own, criterion["targets_within"]) for names, own in rows.groupby(NAMED)
    ]
    verdict = worst(own.verdict for own in judged)
    alike = (own for own in judged if own.verdict == verdict)
    shown = max(alike, key=lambda own: np.nan_to_num(own.measured))
    if verdict == Outcome.PASS and errors:
        return shown.because(Outcome.UNDECIDED, errors)
    on_data = shown.operation in DATA_OPERATIONS
    if verdict == Outcome.PASS and (lacking := _unmeasured(criterion, targets, planned, on_data)):
        return shown.because(
            Outcome.UNDECIDED, f"{lacking} has no results yet; see `burstlab status`"
        )
    return shown
