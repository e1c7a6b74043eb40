"""Each target against the others that had as many processes in the same phase."""

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.times import epoch_seconds
from burstlab.base.units import counted as counted_in_words
from burstlab.base.units import format_duration, percent, some_of
from burstlab.bursts.workloads import OTHER_HARDWARE, Workloads
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Severity, Verdict, answer
from burstlab.stats.grouping import means
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.spells import LEAST_SPAN_S
from burstlab.stats.wording import as_change, effect_in
from burstlab.stats.workload_rates import NAMED, counted, dof_of, heaviest

_GROUP = [*NAMED, "kind"]
_TURNS = 100


def effects_by_job(visits: pd.DataFrame) -> pd.Series:
    """Return each target's log rate over its peers', in each job.

    Log rate is fitted as target + (phase, processes), so that a target is not judged by the peers
    that it happened to meet."""
    peers = visits.groupby(["phase", "processes"]).ngroup()
    visits = visits[peers.map(peers.value_counts()) > 1]
    logs = np.log(visits["ops_per_s"].to_numpy(float))
    peers, names = pd.factorize(peers[visits.index])[0], pd.factorize(visits["name"])[0]
    effect = beside_peers = np.zeros(len(logs))
    for _ in range(_TURNS if len(logs) else 0):
        beside_peers = logs - means(logs - effect, peers)[peers]
        effect = means(beside_peers, names)[names]
    return pd.Series(beside_peers, visits.index).groupby([visits["name"], visits["job"]]).mean()


def with_intervals(by_job: pd.Series) -> pd.DataFrame:
    """A target's scatter is taken to be no less than that of all, which more visits have shown."""
    parts = by_job.groupby(level="name").agg(centre="mean", variance="var", jobs="size")
    centre, dof = parts["centre"] - parts["centre"].median(), dof_of(parts["jobs"])
    pooled = (parts["variance"] * (parts["jobs"] - 1)).sum() / dof
    error = np.sqrt(np.fmax(parts["variance"], pooled) / parts["jobs"]).where(parts["jobs"] > 1)
    half_width = special.stdtrit(dof, 1 - ALPHA / (2 * len(parts))) * error
    ends = {"effect": centre, "effect_low": centre - half_width, "effect_high": centre + half_width}
    return np.expm1(pd.DataFrame(ends)).assign(jobs=parts["jobs"], log_error=error, dof=dof)


def _verdicts(table: pd.DataFrame, practical_size: float) -> np.ndarray:
    """`slow` allows for all the table's rows, any of which might have been picked."""
    table = table.astype(dict.fromkeys(["effect", "effect_low", "log_error", "dof"], float))
    enough, errors = (
        table["jobs"] >= MIN_JOBS,
        special.stdtrit(table["dof"], ALPHA / 2 / (len(table) or 1)),
    )
    slow = (np.log1p(table["effect"]) < errors * table["log_error"]) & (
        table["effect"] <= -practical_size
    )
    normal = (table["effect_low"] > -practical_size) & ~table["cached"].astype(bool)
    kinds = [enough & slow, enough & normal, table["jobs"] > 0]
    return np.select(kinds, ["slow", "normal", "too_few"], "untested")


def target_table(own: Workloads, practical_size: float) -> pd.DataFrame:
    results = counted(own.results)
    results = results.assign(call_bytes=results["bytes_per_s"] / results["ops_per_s"])
    about = results[[*NAMED, "job", "cached", "call_bytes"]]
    visits = own.visits.join(about, on="phase", how="inner").reset_index(drop=True)
    parts, columns = [], columns_of("workload_targets")
    for group, rows in visits.groupby(_GROUP):
        if len(by_job := effects_by_job(rows)):
            meant = own.targets[own.targets["phase"] == rows["phase"].max()].set_index("name")
            table = rows.groupby("name")[["ops_per_s"]].median().join(meant, how="outer")
            table = table.join(with_intervals(by_job))
            table["bytes_per_s"] = table["ops_per_s"] * rows["call_bytes"].max()
            described = dict(zip(_GROUP, group, strict=True), cached=rows["cached"].any())
            parts.append(table.assign(**described).reset_index(names="name"))
    table = pd.concat(parts or [pd.DataFrame()]).reindex(columns=[*columns, "dof"])
    elsewhere = table["name"].isin(table["name"][table["jobs"] > 0])  # In a pool's own setting.
    table = table[~(elsewhere & (table["unusable"] == OTHER_HARDWARE))]
    table = table.fillna({"jobs": 0}).sort_values([*_GROUP, "effect"], ignore_index=True)
    return table.assign(verdict=_verdicts(table, practical_size))[columns]


def _slow(slow: pd.DataFrame, results: pd.DataFrame) -> Finding:
    slow = slow.sort_values("effect").drop_duplicates(["kind", "name"])
    worst, names = slow.iloc[0], list(dict.fromkeys(slow["name"]))
    ratio = effect_in(worst)
    sentence = (
        f"{worst['kind']} {worst['name']} was slow in {worst['workload']} {worst['operation']}: "
        f"{as_change(ratio)} against the median one"
        + (f"; also slow: {some_of(names[1:])}" if names[1:] else "")
    )
    starts = epoch_seconds(results["start"][results["workload"] == worst["workload"]])
    span_s, note = starts.max() - starts.min(), ""
    if span_s < LEAST_SPAN_S:
        note = (
            f"The jobs span only {format_duration(span_s)}, so other users' load may be the cause, "
            "unless the file system was yours alone."
        )
    headline = f"{some_of(names, 2)} fell behind in the workloads"
    found = answer(Verdict.YES, sentence, "", note).with_figure(ratio.value, ratio.low, ratio.high)
    return found.headed(f"{worst['kind']}{'s' if names[1:] else ''} {headline}", Severity.WATCH)


def finding_of(table: pd.DataFrame, results: pd.DataFrame, practical_size: float) -> Finding:
    if len(slow := table[table["verdict"] == "slow"]):
        return _slow(slow, results)
    if (table := heaviest(table[~table["cached"].astype(bool)])).empty:
        needs = "give each process a file of one stripe, on Lustre or on `filesystem.directories`"
        return answer(Verdict.UNKNOWN, "no workload loaded single targets side by side", needs)
    parts = table.drop_duplicates(["kind", "name"])
    if len(unsettled := table[table["verdict"] != "normal"].drop_duplicates(["kind", "name"])):
        sentence = f"{len(unsettled):,} of {counted_in_words(len(parts), 'target')} are not settled"
        needs = f"raise `runs` until each has had {MIN_JOBS} jobs or more, or lengthen the workload"
        return answer(Verdict.UNKNOWN, sentence, needs)
    sentence = (
        f"none of {counted_in_words(len(parts), 'target')} was {percent(practical_size)} behind "
        "the median one, at the load that the workloads gave them"
    )
    return answer(Verdict.NO, sentence)
