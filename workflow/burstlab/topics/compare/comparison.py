"""Side B against side A: the ratio of bandwidths in each setting, and in each experiment.

The sides are independent samples of jobs. Nothing is paired: two studies can both have a job `1`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import listed
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import LAYOUT, emulated, striping_as_asked
from burstlab.results.findings import Verdict
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS, Estimate, welch

WHOLE = ["experiment", "direction", "cached"]
"""What the settings that are averaged share."""
_HOW = ["clients", "emulated", "default_layout", "stripe_bytes", "interface", "direct"]
ALIKE = list(dict.fromkeys([*EQUIVALENT, *LAYOUT, *_HOW, "transfer_bytes", "system"]))
COLUMNS = [
    *("level", "experiment", "setting", "direction", "verdict", "ratio", "ratio_low", "ratio_high"),
    *("bytes_per_s_a", "bytes_per_s_b", "jobs_a", "jobs_b", "settings", "reason"),
]
COLUMNS += [column for column in ALIKE if column not in COLUMNS]
_WORDS = {
    "cached": "whether the cache was in play",
    "emulated": "emulated clients against real nodes",
    "burst_bytes": "burst size",
    "shared": "file sharing",
    "stripe_bytes": "stripe size",
    "direct": "O_DIRECT",
    "transfer_bytes": "transfer size",
    "system": "file system",
}


def _as_asked(instances: pd.DataFrame) -> pd.DataFrame:
    """The instances with their layouts as asked for: the site's default may be the very change."""
    return instances.assign(
        emulated=emulated(instances),
        interface=instances["interface"].replace("", "posix"),
        pool=instances["pool"].mask(instances["default_layout"].astype(bool), ""),
        **striping_as_asked(instances),
    )


def job_levels(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """The logarithm of each job's median in each setting, from two sides' counted instances."""
    both = pd.concat([_as_asked(a).assign(side="a"), _as_asked(b).assign(side="b")])
    both = both[np.isfinite(both[BANDWIDTH].astype(float)) & (both[BANDWIDTH] > 0)]
    both = both.reset_index(drop=True)
    # One pool or file system on each side is what is being compared. A mix is kept apart.
    for place in ("pool", "system"):
        named = both[place].where(both[place] != "")
        on_side = named.groupby([both["experiment"], both["side"]]).transform("nunique")
        mixed = on_side.groupby(both["experiment"]).transform("max") > 1
        both[place] = both[place].where(mixed, "")
    medians = both.groupby([*ALIKE, "side", "job"], dropna=False)[BANDWIDTH].median()
    levels = np.log(medians.astype(float)).rename("level").reset_index()
    return levels.assign(cell=levels.groupby(ALIKE, dropna=False).ngroup())


@dataclass(frozen=True)
class _Mean:
    """One side's level, with every setting weighing the same."""

    value: float = math.nan
    variance: float = math.nan
    jobs: int = 0
    """Of the setting that has the fewest."""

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
        return cls(means.mean(), (np.bincount(job, influence) ** 2).sum(), int(jobs.min()))


def _ratio(a: _Mean, b: _Mean, tests: int) -> Estimate:
    if (jobs := min(a.jobs, b.jobs)) < 2:
        return Estimate(math.exp(b.value - a.value), jobs=jobs)
    return welch(b.value - a.value, (a.variance, b.variance), (a.jobs, b.jobs), tests)


def _verdict(ratio: Estimate, practical_size: float) -> tuple[str, str]:
    faster, slower = ratio.exceeds_one(practical_size), ratio.falls_short_of_one(practical_size)
    if Verdict.YES in (faster, slower):
        return "faster" if faster == Verdict.YES else "slower", ""
    if faster == slower == Verdict.NO:
        return "same", ""
    return "unknown", f"under {MIN_JOBS} jobs" if ratio.jobs < MIN_JOBS else "needs more runs"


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


def _judged(rows: list[dict[str, Any]], practical_size: float) -> list[dict[str, Any]]:
    """Add ratios and verdicts. Experiments and settings have half of the error rate each."""
    tests = 2 * max(sum(min(row["a"].jobs, row["b"].jobs) > 1 for row in rows), 1)
    for row in rows:
        ratio = _ratio(row["a"], row["b"], tests)
        verdict, reason = _verdict(ratio, practical_size)
        row |= ratio.columns("ratio") | {"verdict": verdict, "reason": row.get("alone", reason)}
        for side in "ab":
            row[f"bytes_per_s_{side}"] = math.exp(row[side].value)
            row[f"jobs_{side}"] = row[side].jobs
    return rows


def compare(a: pd.DataFrame, b: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """B's counted instances against A's. A setting that only one side has gets no ratio."""
    levels = job_levels(a, b)
    settings = _judged(list(_settings(levels)), practical_size)
    experiments = _judged(list(_experiments(levels)), practical_size)
    whole_of = itemgetter(*WHOLE)
    moved = {whole_of(row) for row in settings if row["verdict"] in ("faster", "slower")}
    for row in experiments:
        # An average that stayed put can hide a gain here and a loss there.
        if row["verdict"] == "same" and whole_of(row) in moved:
            row |= {"verdict": "unknown", "reason": "some settings changed"}
    table = pd.DataFrame([*experiments, *settings], columns=COLUMNS)
    whole_numbers = ("burst_bytes", "writers", "clients", "stripe_count", "stripe_bytes")
    return table.astype(dict.fromkeys((*whole_numbers, "transfer_bytes"), "Int64"))
