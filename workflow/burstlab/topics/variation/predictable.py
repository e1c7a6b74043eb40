"""Whether avoiding slow targets would have helped (after Xie et al. 2020, section 5.4).

Before each job, targets are chosen from earlier jobs alone. The choice is scored on that job.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.units import counted, format_duration, percent
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import contrasts, grouping, intervals
from burstlab.stats.grouping import Flags, Floats
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.piecewise import whole_groups
from burstlab.stats.settling import jobs_to_settle
from burstlab.stats.wording import change_in, estimate_in
from burstlab.topics.variation.blocks import Columns
from burstlab.topics.variation.score_file import in_whole_sweeps, read_scores

PAIR_COLUMNS = ["instance", "job", "target", "block", "relative"]
MEMORIES = {"its last job": 1, "its last 5 jobs": 5, "all its earlier jobs": 0}
MEASURES = {
    "moved": "a write moved off them changes by",
    "instance": "a whole instance, which waits for its slowest pair, by",
}
COLUMNS = columns_of("predictable")
_MOST_AVOIDED = 0.25
_CUTOFF = 0.25


def _forecasts(levels: Floats, memory: int) -> Floats:
    """For each job and target, the mean of its last levels before that job, drawn towards 0 where
    they are few. `memory` is how many, or 0 for all."""
    seen = ~np.isnan(levels)
    earlier = np.cumsum(seen, axis=0) - seen
    packed = np.zeros((len(levels) + 1, levels.shape[1]))
    packed[earlier[seen] + 1, np.nonzero(seen)[1]] = np.clip(levels[seen], -_CUTOFF, _CUTOFF)
    totals = packed.cumsum(axis=0)
    since = np.maximum(earlier - memory, 0) if memory else np.zeros_like(earlier)
    total = np.take_along_axis(totals, earlier, 0) - np.take_along_axis(totals, since, 0)
    return np.where(earlier > 0, total / np.maximum(earlier - since + (memory != 1), 1), np.nan)


def _avoided(levels: Floats, memory: int, practical_size: float) -> Flags:
    """The targets forecast to be practically slow: at least the slowest, and at most a quarter."""
    forecasts = np.where(np.isnan(levels), np.nan, _forecasts(levels, memory))
    rank = np.argsort(np.argsort(forecasts, axis=1, kind="stable"), axis=1)
    room = np.maximum(_MOST_AVOIDED * (~np.isnan(levels)).sum(axis=1, keepdims=True), 1)
    slow = (forecasts < math.log(1 - practical_size)) | ((rank == 0) & (forecasts < 0))
    return np.asarray(slow & (rank + 1 <= room))


def _instance_gains(pairs: Columns, avoided: Flags) -> pd.Series:
    """For each instance, under its job: what the slowest pair gains without the avoided targets,
    beyond what dropping as many at random would give. `pairs` are by instance, slowest first."""
    instance, job, logs = (pairs[name] for name in ("instance", "job", "relative"))
    first = np.searchsorted(instance, np.arange(instance.max(initial=-1) + 1))
    dropped = avoided[job, pairs["target"]]
    count, gone = np.bincount(instance), np.bincount(instance, dropped).astype(int)
    slowest_left = np.minimum.reduceat(np.where(dropped, np.inf, logs), first)
    # The chance that the pair in this place is the slowest of those left by a random choice.
    place = np.arange(len(instance)) - first[instance]
    rows = np.flatnonzero((place <= gone[instance]) & (gone < count)[instance])
    n, k, i = count[instance[rows]], gone[instance[rows]], place[rows]
    falling = special.gammaln(k + 1) - special.gammaln(k - i + 1)
    chance = (n - k) * np.exp(falling + special.gammaln(n - i) - special.gammaln(n + 1))
    by_chance = np.bincount(instance[rows], chance * logs[rows], len(count))
    scored = (gone > 0) & (gone < count)
    return pd.Series((slowest_left - by_chance)[scored], job[first][scored])


def gains(pairs: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """For each memory: the gain of a write moved off an avoided target, and of a whole instance."""
    known = (pairs["relative"].notna() & (pairs["target"] >= 0)).to_numpy()
    if not known.any():
        return pd.DataFrame(columns=COLUMNS)
    instance, job, target, block, relative = (
        pairs[name].to_numpy()[known] for name in PAIR_COLUMNS
    )
    job = (np.cumsum(np.bincount(job) > 0, dtype=np.int32) - 1)[job]
    shape = (job.max() + 1, target.max() + 1)
    cell = np.ravel_multi_index((job, target), shape)
    levels = grouping.levels(relative.astype(float), cell, _CUTOFF, math.prod(shape)).reshape(shape)
    del cell
    targets = (~np.isnan(levels)).sum(axis=1)
    cutoff, members, ranked = grouping.huber_cutoff(relative, block), grouping.sizes(block), []
    for own in whole_groups(instance):
        peers = members[own].clip(max=targets[job[own]])
        logs = grouping.as_difference(relative[own], peers, cutoff)
        order = np.lexsort((logs, instance[own]))
        numbers = pd.factorize(instance[own], sort=True)[0].astype(np.int32)
        columns = {"instance": numbers, "job": job[own], "target": target[own], "relative": logs}
        ranked.append({name: values[order] for name, values in columns.items()})
    rows = []
    for label, memory in MEMORIES.items():
        avoided = _avoided(levels, memory, practical_size)
        by_target = pd.DataFrame(levels)
        gap = by_target.mask(avoided).mean(axis=1) - by_target.where(avoided).mean(axis=1)
        moved = grouping.as_difference(gap.to_numpy(), targets, cutoff)
        instances = pd.concat(_instance_gains(own, avoided) for own in ranked)
        by_job = (pd.Series(moved), instances.groupby(level=0).mean())
        counts = avoided.sum(axis=1)[avoided.any(axis=1)]
        for measure, logs in zip(MEASURES, by_job, strict=True):
            estimate = intervals.geometric_mean(logs, tests=len(MEMORIES) * len(MEASURES))
            if estimate.jobs:
                row = {"memory": label, "measure": measure, "avoided": math.ceil(np.median(counts))}
                helps = estimate.exceeds_one(practical_size)
                # To rule out all, it is enough that each is ruled out by its own interval.
                alone = intervals.geometric_mean(logs)
                if alone.exceeds_one(practical_size) == Verdict.NO:
                    helps = Verdict.NO
                row |= {"alone_low": alone.low, "alone_high": alone.high}
                rows.append({**row, **estimate.columns("ratio"), "helps": helps})
    return pd.DataFrame(rows, columns=COLUMNS)


def _within_a_run(persistence: pd.DataFrame) -> str:
    low = persistence[(persistence["quantile"] == 0.1) & (persistence["state"] == "low")]
    for row in low.dropna(subset=["median_s", "stays"]).itertuples():
        return (
            "Within a run, half of the spells that a target spends in the slowest tenth end within "
            f"{format_duration(row.median_s)}. A low sample is followed by another "
            f"{percent(row.stays)} of the time, where chance would give 10 %."
        )
    return ""


def _as_decided(row: pd.Series) -> pd.Series:
    """The row with the interval on which its verdict rests."""
    return contrasts.with_own_interval(row) if row["helps"] == Verdict.NO else row


def _add(jobs: int) -> str:
    return f"add about {counted(jobs, 'job')} of many_pairs or target_survey on the same targets"


def _jobs_to_decide(undecided: pd.DataFrame, practical_size: float) -> int:
    """One gain that is shown would do. Otherwise each has to be ruled out."""
    likely = undecided[(undecided["alone_low"] > 1) & (undecided["ratio"] >= 1 + practical_size)]
    rows = likely if len(likely) else undecided.apply(contrasts.with_own_interval, axis=1)
    jobs = [jobs_to_settle(estimate_in(row), practical_size) for _, row in rows.iterrows()]
    return min(jobs) if len(likely) else max(jobs)


def judge(
    table: pd.DataFrame, components: pd.DataFrame, persistence: pd.DataFrame, practical_size: float
) -> Finding:
    """`yes` if any memory helps by either measure, and `no` only if that is ruled out for all."""
    note = _within_a_run(persistence)
    if (scored := max(table["jobs"], default=0)) < MIN_JOBS:
        sentence = f"fewer than {MIN_JOBS} jobs have targets that an earlier job had compared"
        return answer(Verdict.UNKNOWN, sentence, _add(2 * MIN_JOBS - scored), note)
    helping = table[table["helps"] == Verdict.YES]
    undecided = table[table["helps"] == Verdict.UNKNOWN]
    rows = next(filter(len, (helping, undecided.dropna(subset="ratio_low"), table)))
    best = _as_decided(rows.loc[rows["ratio_low" if len(helping) else "ratio"].idxmax()])
    both = table[table["memory"] == best["memory"]].apply(_as_decided, axis=1)
    changes = [f"{MEASURES[row['measure']]} {change_in(row)}" for _, row in both.iterrows()]
    figure = (
        f"judging each target by {best['memory']} and avoiding about "
        f"{counted(best['avoided'], 'target')} a job, the bandwidth of {', and of '.join(changes)}"
    )
    verdicts = components.loc[components["kind"] == "target", "verdict"]
    confounded = (verdicts == "confounded").any() and not verdicts.isin(["slow", "inherited"]).any()
    shuffled = f"add {MIN_JOBS} jobs or more of target_survey, which shuffles nodes and targets"
    verdict, needs = Verdict.UNKNOWN, ""
    if len(helping) and confounded:
        sentence, needs = f"{figure}, but the targets themselves may not be the cause", shuffled
    elif len(helping):
        verdict, sentence = Verdict.YES, f"the past predicts: {figure}"
    elif not components["linked"].all():
        sentence, needs = (
            f"{figure}, but the targets were only ever compared within groups",
            shuffled,
        )
    elif undecided.empty:
        verdict = Verdict.NO
        sentence = f"avoiding targets gains less than {percent(practical_size)}: at best, {figure}"
    else:
        sentence = f"a gain is neither shown nor ruled out: {figure}"
        needs = _add(_jobs_to_decide(undecided, practical_size))
    finding = answer(verdict, sentence, needs, note)
    return finding.with_figure(best["ratio"], best["ratio_low"], best["ratio_high"])


def run(
    scores: Path,
    components: Path,
    persistence: Path,
    table: Path,
    finding: Path,
    practical_size: float,
) -> None:
    scored = read_scores(scores, *PAIR_COLUMNS, "view")
    pairs = scored.pairs
    adaptive = pairs["view"].isin(list(filter(scored.is_adaptive, scored.views.index)))
    if adaptive.any():
        pairs = pairs[~adaptive | in_whole_sweeps(pairs[adaptive]).reindex_like(adaptive).eq(True)]
    gained = gains(pairs, practical_size)
    write_table(table, gained)
    judge(gained, read_table(components), read_table(persistence), practical_size).write(finding)
