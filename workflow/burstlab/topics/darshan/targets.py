"""How fast each OST was for the jobs, from the Lustre records of their logs.

An OST is only ever held against the others in the same job, which wrote like files at that time.
"""

import numpy as np
import pandas as pd

from burstlab.base.units import counted, format_rate, format_time, percent, some_of
from burstlab.machine.filesystems.lustre.names import ost_name
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.stats import intervals
from burstlab.stats.grouping import SD_PER_MAD
from burstlab.stats.intervals import MIN_JOBS, Estimate

COLUMNS = columns_of("job_targets")
NAMED = ("slow", "slow_at_times")
_ORDER = [*NAMED, "confounded", "too_few", "normal"]
_HALF, _DEVIATIONS, _FEWEST_RANKS = 0.5, 5, 3
_ROOM = 1.5
_TELLING = "that wrote like unstriped files of 1 MiB or more, one to a rank, on five or more OSTs"
_RELATIVE = ["relative", "relative_low", "relative_high"]


def _within_jobs(samples: pd.DataFrame) -> pd.DataFrame:
    """Compare each OST with its job's others. In an incident, three in four of its files, of
    several ranks, got under half of the typical OST's speed, and its median is far outside the
    scatter."""
    logs = np.log(samples["median_bytes_per_s"].astype(float))
    job = [samples[column] for column in ("row", "mount", "direction")]
    centre = logs.groupby(job).transform("median")
    scatter = SD_PER_MAD * (logs - centre).abs().groupby(job).transform("median")
    slow = samples["upper_bytes_per_s"] < _HALF * np.exp(centre)
    incident = slow & (centre - logs > _DEVIATIONS * scatter) & (samples["ranks"] >= _FEWEST_RANKS)
    return samples.assign(log_ratio=logs - centre, peers=np.exp(centre), incident=incident)


def _judge(rows: pd.DataFrame, tests: int, practical_size: float) -> list[object]:
    """Return one OST's verdict and measures. A striped file cannot say which OST slowed it."""
    alone = rows[rows["stripe_count"] == 1]
    telling = alone if len(alone) else rows
    estimate = intervals.geometric_mean(telling.groupby("job")["log_ratio"].median(), tests)
    lasting, incidents = estimate.falls_short_of_one(practical_size), telling[telling["incident"]]
    if lasting == Verdict.YES or len(incidents):
        slow = "slow" if lasting == Verdict.YES else "slow_at_times"
        verdict = "confounded" if alone.empty else slow
    elif rows["incident"].any():
        verdict = "confounded"
    else:
        verdict = "normal" if lasting == Verdict.NO else "too_few"
    if estimate.jobs < MIN_JOBS:
        estimate = Estimate(estimate.value, jobs=estimate.jobs)
    candidates = incidents if len(incidents) else telling
    worst = candidates.loc[candidates["log_ratio"].idxmin()]
    usual = estimate.jobs, telling["files"].sum(), telling["median_bytes_per_s"].median()
    relative = estimate.value, estimate.low, estimate.high
    at_worst = np.exp(worst["log_ratio"]), *worst[["median_bytes_per_s", "peers", "log"]]
    struck = incidents["job"].nunique()
    return [verdict, *usual, *relative, struck, *at_worst, format_time(worst["start"])]


def target_speeds(samples: pd.DataFrame, jobs: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Return a row for each OST of each mount point, the worst first."""
    if samples.empty:
        return pd.DataFrame(columns=COLUMNS)
    samples = _within_jobs(samples).join(jobs[["job", "log", "start"]], on="row")
    targets = samples.groupby(["mount", "index"])
    rows = [
        [mount, index, ost_name(index), *_judge(own, len(targets), practical_size)]
        for (mount, index), own in targets
    ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    order = table.assign(urgency=table["verdict"].map(_ORDER.index))
    return table.loc[order.sort_values(["urgency", "relative"]).index]


def ost_label(row: pd.Series) -> str:
    return f"OST {row['index']} ({row['target']}) of {row['mount']}"


def _needs(table: pd.DataFrame, practical_size: float) -> str:
    """Say what would settle each OST that is not normal."""
    needs, few = [], table[table["verdict"] == "too_few"]
    if len(few):
        # An interval narrows with the root of the jobs, and needs room to clear the limit.
        room = np.log(few["relative"] / (1 - practical_size)).abs().clip(lower=practical_size / 4)
        jobs = few["jobs"] * (_ROOM * np.log(few["relative_high"] / few["relative"]) / room) ** 2
        more = np.ceil((jobs - few["jobs"]).fillna(2 * MIN_JOBS).clip(lower=MIN_JOBS).max())
        needs.append(
            f"import logs of about {more:,.0f} more jobs on each unsettled OST, {_TELLING}"
        )
    if len(mixed := table[table["verdict"] == "confounded"]):
        days = some_of(sorted(set(mixed["worst_start"].str[:10])), 3)
        needs.append(
            f"look in the servers' own logs for {days}, since later jobs cannot show which OST of "
            "a striped file was slow then"
        )
    return "; ".join(needs)


def judge(table: pd.DataFrame, practical_size: float) -> Finding:
    """Say whether any OST held jobs back. `no` needs every OST in the logs to be normal."""
    if table.empty:
        sentence = "no log has Lustre records of like files on five or more OSTs"
        needs = f"import logs, with Darshan's Lustre module, of {2 * MIN_JOBS} jobs {_TELLING}"
        return answer(Verdict.UNKNOWN, sentence, needs)
    named, mixed = table[table["verdict"].isin(NAMED)], table[table["verdict"] == "confounded"]
    notes = []
    if osts := some_of([ost_label(row) for _, row in mixed.iterrows()]):
        doubt = "they cannot tell which of their OSTs was the cause"
        notes.append(f"Striped files were slow on {osts}; {doubt}.")
    if len(named):
        first = named.iloc[0]
        if first["verdict"] == "slow":
            figure = tuple(first[_RELATIVE])
            sentence = (
                f"{ost_label(first)} gave {percent(first['relative'])} of its peers' speed (95 % "
                f"interval {percent(first['relative_low'])} to {percent(first['relative_high'])}, "
                f"{counted(first['jobs'], 'job')})"
            )
        else:
            figure = first["worst_relative"], np.nan, np.nan
            sentence = (
                f"{ost_label(first)} held back {first['incidents']:,} of "
                f"{counted(first['jobs'], 'job')}: on {first['worst_start'][:10]}, its median file "
                f"got {format_rate(first['worst_bytes_per_s'])}, against "
                f"{format_rate(first['worst_peers_bytes_per_s'])} on the typical OST"
            )
            notes.insert(0, "That shows an incident, and not that the OST is always slow.")
        if others := [ost_label(row) for _, row in named.iloc[1:].iterrows()]:
            notes.insert(0, f"Also slow, always or at times: {some_of(others)}.")
        who = first["target"] + (f" and {len(others):,} more" if others else "")
        finding = answer(Verdict.YES, sentence, "", *notes).headed(f"{who} held jobs back")
        return finding.with_figure(*figure)
    osts = counted(len(table), "OST")
    if (table["verdict"] == "normal").all():
        sentence = f"none of the {osts} in the logs is {percent(practical_size)} behind its peers"
        lowest = table.loc[table["relative_low"].idxmin()]
        return answer(Verdict.NO, sentence).with_figure(*lowest[_RELATIVE])
    unsettled = (table["verdict"] != "normal").sum()
    sentence = (
        f"none of the {osts} in the logs can be named, but for {unsettled:,} of them there is too "
        f"little data to rule out a slowdown of {percent(practical_size)}"
    )
    return answer(Verdict.UNKNOWN, sentence, _needs(table, practical_size), *notes)
