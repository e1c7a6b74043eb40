"""Side B against side A: the ratio of rates in each setting, and in each experiment or workload.

The sides are independent samples of jobs. Nothing is paired: two studies can both have a job `1`.
Intervals are Welch's, widened by what other users' load could add at the times of those jobs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.units import counted, listed
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import LAYOUT, emulated, striping_as_asked
from burstlab.results.findings import Verdict
from burstlab.stats.grouping import Floats
from burstlab.stats.intervals import ALPHA, BANDWIDTH, MIN_JOBS, Estimate, welch
from burstlab.stats.settling import jobs_to_settle
from burstlab.topics.compare.time_confounding import Load, can_take_turns, loads_of, separation

BYTES, OPERATIONS = "bytes/s", "operations/s"
WHOLE = ["experiment", "direction", "cached", "unit"]
"""What the settings that are averaged share."""
_whole_of = itemgetter(*WHOLE)
_HOW = ["clients", "emulated", "default_layout", "stripe_bytes", "interface", "direct"]
ALIKE = list(dict.fromkeys([*EQUIVALENT, *LAYOUT, *_HOW, "transfer_bytes", "system", "unit"]))
COLUMNS = [
    *("level", "experiment", "setting", "direction", "verdict", "ratio", "ratio_low", "ratio_high"),
    *("bytes_per_s_a", "bytes_per_s_b", "jobs_a", "jobs_b", "settings", "reason"),
]
COLUMNS += [column for column in ALIKE if column not in [*COLUMNS, "unit"]]
COLUMNS += ["needs", "unit", "ops_per_s_a", "ops_per_s_b"]
_PATH = r"(?:^|;)path=([^;]*)"
LOAD = "other users' load could explain it"
_WORDS = {
    "cached": "whether the cache was in play",
    "emulated": "emulated clients against real nodes",
    "burst_bytes": "burst size",
    "shared": "file sharing",
    "stripe_bytes": "stripe size",
    "direct": "O_DIRECT",
    "transfer_bytes": "transfer size",
    "system": "file system",
    "unit": "what was counted",
}


def _as_asked(instances: pd.DataFrame) -> pd.DataFrame:
    """The instances with their layouts as asked for: the site's default may be the very change."""
    return instances.assign(
        emulated=emulated(instances),
        unit=instances.get("unit", BYTES),
        interface=instances["interface"].replace("", "posix"),
        pool=instances["pool"].mask(instances["default_layout"].astype(bool), ""),
        **striping_as_asked(instances),
    )


def folders_in(settings: pd.Series) -> pd.Series:
    """The folder that each imported result's setting names."""
    return settings.astype("str").str.extract(_PATH)[0]


def _is_mixed(places: pd.Series, both: pd.DataFrame) -> pd.Series:
    """Whether either side has several of these places in the row's experiment."""
    on_side = (
        places.where(places != "").groupby([both["experiment"], both["side"]]).transform("nunique")
    )
    return on_side.groupby(both["experiment"]).transform("max") > 1


def job_levels(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """The logarithm of each job's median in each setting, from two sides' counted instances."""
    both = pd.concat([_as_asked(a).assign(side="a"), _as_asked(b).assign(side="b")])
    both = both[np.isfinite(both[BANDWIDTH].astype(float)) & (both[BANDWIDTH] > 0)]
    both = both.reset_index(drop=True)
    # One pool, file system or folder on each side is what is being compared. A mix is kept apart.
    for place in ("pool", "system"):
        both[place] = both[place].where(_is_mixed(both[place], both), "")
    settings = both["setting"].astype("str")
    pathless = settings.str.replace(_PATH, "", regex=True).str.removeprefix(";")
    both["setting"] = settings.where(_is_mixed(folders_in(settings), both), pathless)
    jobs = both.groupby([*ALIKE, "side", "job"], dropna=False)
    levels = jobs.agg(level=(BANDWIDTH, "median"), start=("start", "median")).reset_index()
    levels["level"] = np.log(levels["level"].astype(float))
    return levels.assign(cell=levels.groupby(ALIKE, dropna=False).ngroup())


@dataclass(frozen=True)
class _Mean:
    """One side's level, with every setting weighing the same."""

    value: float = math.nan
    variance: float = math.nan
    jobs: int = 0
    """Of the setting that has the fewest."""
    times: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, levels: pd.DataFrame) -> "_Mean":
        """Average the settings. A job's rise and fall together, so its residuals are added before
        squaring. If every job has every setting, this is Student's variance of the jobs' means."""
        if levels.empty:
            return cls()
        cell, job = (pd.factorize(levels[column])[0] for column in ("cell", "job"))
        logs, jobs = levels["level"].to_numpy(), np.bincount(cell)
        means = np.bincount(cell, logs) / jobs
        if jobs.min() < 2:
            return cls(means.mean(), jobs=1)
        influence = (logs - means[cell]) / np.sqrt(jobs * (jobs - 1))[cell] / len(jobs)
        variance, times = (
            (np.bincount(job, influence) ** 2).sum(),
            levels["start"].groupby(job).mean(),
        )
        return cls(means.mean(), variance, int(jobs.min()), times.to_numpy())


def _ratio(a: _Mean, b: _Mean, tests: int) -> Estimate:
    if (jobs := min(a.jobs, b.jobs)) < 2:
        return Estimate(math.exp(b.value - a.value), jobs=jobs)
    return welch(b.value - a.value, (a.variance, b.variance), (a.jobs, b.jobs), tests)


def _loads(levels: pd.DataFrame) -> tuple[Load, Load]:
    """What load does to an experiment, from how its jobs differ within each side."""
    residuals = levels["level"] - levels.groupby(["side", "cell"])["level"].transform("mean")
    jobs = levels.assign(level=residuals).groupby(["side", "job"])[["start", "level"]].mean()
    sides = (side.to_numpy(float).T for _, side in jobs.sort_values("start").groupby("side"))
    return loads_of([(times, logs) for times, logs in sides])


def _with_load(
    ratio: Estimate, a: _Mean, b: _Mean, loads: tuple[Load, Load], in_turns: bool
) -> Estimate:
    """Widen an interval. All settings meet the same load, so their number does not matter here."""
    if ratio.jobs < 2 or not 0 < ratio.low <= ratio.high < math.inf:
        return ratio
    spread = math.sqrt(max(load.unseen(a.times, b.times) for load in loads))
    spread *= separation(a.times, b.times) if in_turns else 1
    own = math.log(ratio.high / ratio.value)
    factor = math.exp(math.hypot(own, special.ndtri(1 - ALPHA / 4) * spread))
    return replace(ratio, low=ratio.value / factor, high=ratio.value * factor)


def _verdict(ratio: Estimate, practical_size: float) -> str:
    faster, slower = ratio.exceeds_one(practical_size), ratio.falls_short_of_one(practical_size)
    if Verdict.YES in (faster, slower):
        return "faster" if faster == Verdict.YES else "slower"
    return "same" if faster == slower == Verdict.NO else "unknown"


def _why_unknown(ratio: Estimate, by_scatter: Estimate, practical_size: float) -> dict[str, str]:
    """The reason, and what would settle it. `by_scatter` has no allowance for load."""
    more = jobs_to_settle(by_scatter, practical_size, either_way=True)
    spaced = "in turns or a day apart (`scheduler.spacing: 25h`)"
    if ratio.jobs < MIN_JOBS:
        needs = f"at least {MIN_JOBS} jobs on each side, {spaced}"
        return {"reason": f"under {MIN_JOBS} jobs", "needs": needs}
    if ratio.high / ratio.value > (by_scatter.high / ratio.value) ** 1.25:
        # More jobs in the same hours would not help, and those of one sitting would outweigh a few.
        jobs = max(ratio.jobs + more, 2 * MIN_JOBS)
        return {"reason": LOAD, "needs": f"new campaigns of {jobs:,} jobs or more, {spaced}"}
    needs = f"about {counted(more, 'more job')} on each side, {spaced}"
    return {"reason": "needs more runs", "needs": needs}


def _sides(levels: pd.DataFrame) -> dict[str, _Mean]:
    return {side: _Mean.of(levels[levels["side"] == side]) for side in "ab"}


def _why_alone(row: pd.Series, others: pd.DataFrame) -> str:
    """Why a setting has no counterpart among `others`, which only the other side has."""
    alone = f"only in {row['side'].upper()}"
    named = ["experiment", "setting", "direction"]
    namesakes = others.loc[(others[named] == row[named]).all(axis=1), ALIKE]
    if namesakes.empty:
        return alone
    unlike = namesakes != row[ALIKE]
    nearest = unlike.loc[unlike.sum(axis=1).idxmin()]
    words = [_WORDS.get(column, column.replace("_", " ")) for column in nearest.index[nearest]]
    return f"{alone}; the sides differ in {listed(words)}"


def _settings(levels: pd.DataFrame) -> Iterator[dict[str, Any]]:
    lone = levels[levels.groupby("cell")["side"].transform("nunique") == 1].drop_duplicates("cell")
    for _, rows in levels.groupby("cell"):
        first = rows.iloc[0]
        row = {**first[ALIKE], **_sides(rows), "level": "setting", "settings": 1}
        if first.name in lone.index:
            row["alone"] = _why_alone(first, lone[lone["side"] != first["side"]])
        yield row


def _experiments(levels: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each experiment over the settings with enough jobs on both sides, or else the common ones."""
    jobs = pd.crosstab(levels["cell"], levels["side"]).reindex(columns=["a", "b"], fill_value=0)
    for names, rows in levels.groupby(WHOLE):
        fewest = rows["cell"].map(jobs.min(axis=1))
        common = rows[fewest >= (MIN_JOBS if fewest.max() >= MIN_JOBS else 1)]
        if len(common):
            described = dict(zip(WHOLE, names, strict=True))
            count = common["cell"].nunique()
            yield {**described, **_sides(common), "level": "experiment", "settings": count}


def _judged(
    rows: list[dict[str, Any]],
    loads: dict[Any, tuple[Load, Load]],
    in_turns: bool,
    practical_size: float,
) -> list[dict[str, Any]]:
    """Add ratios and verdicts. Experiments and settings have half of the error rate each."""
    tests = 2 * max(sum(min(row["a"].jobs, row["b"].jobs) > 1 for row in rows), 1)
    for row in rows:
        by_scatter = _ratio(row["a"], row["b"], tests)
        ratio = _with_load(by_scatter, row["a"], row["b"], loads[_whole_of(row)], in_turns)
        row |= ratio.columns("ratio") | {"verdict": _verdict(ratio, practical_size)}
        row |= {"reason": row.get("alone", ""), "needs": ""}
        if row["verdict"] == "unknown" and "alone" not in row:
            row |= _why_unknown(ratio, by_scatter, practical_size)
        for side in "ab":
            rate = "ops_per_s" if row["unit"] == OPERATIONS else "bytes_per_s"
            row[f"{rate}_{side}"] = math.exp(row[side].value)
            row[f"jobs_{side}"] = row[side].jobs
    return rows


def compare(a: pd.DataFrame, b: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """B's counted instances against A's. A setting that only one side has gets no ratio."""
    levels = job_levels(a, b)
    loads = {whole: _loads(rows) for whole, rows in levels.groupby(WHOLE, dropna=False)}
    in_turns = can_take_turns(a, b)
    settings = _judged(list(_settings(levels)), loads, in_turns, practical_size)
    experiments = _judged(list(_experiments(levels)), loads, in_turns, practical_size)
    moved = {_whole_of(row) for row in settings if row["verdict"] in ("faster", "slower")}
    for row in experiments:
        # An average that stayed put can hide a gain here and a loss there.
        if row["verdict"] == "same" and _whole_of(row) in moved:
            row |= {"verdict": "unknown", "reason": "some settings changed"}
    table = pd.DataFrame([*experiments, *settings], columns=COLUMNS)
    whole_numbers = ("burst_bytes", "writers", "clients", "stripe_count", "stripe_bytes")
    return table.astype(dict.fromkeys((*whole_numbers, "transfer_bytes"), "Int64"))
