"""Which of the harms that probes measure the jobs run into, and the hours at stake."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import counted, listed, percent
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.darshan.costs import EXPERIMENTS, Cost, Probes
from burstlab.topics.darshan.format import MAYBE_MAPPED
from burstlab.topics.darshan.jobs import UNSOUND, distinct, read_jobs, unit_of, widths
from burstlab.topics.darshan.needs import ELSEWHERE, NO_MOUNT, NO_NODES, NO_PROBES, what_settles
from burstlab.topics.darshan.settings import Darshan, Harms
from burstlab.topics.darshan.store import probed_mounts

HARMS = {
    "small_bursts": "small bursts",
    "write_sharing": "write sharing",
    "stripe_count": "a bad stripe count",
    "one_rank": "one rank doing all I/O",
    "metadata": "metadata",
}
_HOURS = ["hours_met", "hours_costed", "at_stake", "at_stake_low", "at_stake_high"]
_FEW_TARGETS, _CROWD, _WIDE = 4, 128, 4
_ONE_RANK_SHARE, _FEWEST_PROCESSES, _METADATA_SHARE = 0.9, 4, 0.5
_NO_NODES = Cost(basis=NO_NODES)
_NO_PROBES = Cost(basis=NO_PROBES)
_ONE_NODE = Cost(basis="the job had one node, and the probes compare several")

Part = tuple[str, Any, float, Cost]
"""A harm, the group of files that met it, the slowest rank's seconds there, and their cost."""


def _badly_striped(group: Any, large_file: int) -> bool:
    size, stripes = group.bytes / group.files, group.stripe_count
    if not stripes:
        return False
    crowded = group.files * stripes < _FEW_TARGETS or group.writers_per_file > _CROWD * stripes
    too_wide = stripes >= _WIDE and size < stripes * group.stripe_bytes / 2
    return bool((size >= large_file and crowded) or too_wide)


def _of_layout(job: Any, group: Any, probes: Probes, settings: Harms) -> Iterator[Part]:
    nodes = 1 if group.writers == 1 else job.nodes
    clients, known = min(group.writers, nodes), not math.isnan(nodes)
    burst = group.bytes / group.bursts
    # A writer's only burst cannot be made larger.
    if burst < settings.small_burst and group.bursts >= 2 * group.writers:
        cost = probes.small_bursts(burst, group.bytes / group.writers)
        yield "small_bursts", group, group.write_s, cost
    if group.shared:
        sharers = min(group.writers_per_file, nodes)
        cost = probes.write_sharing(sharers, burst * group.writers_per_file / sharers)
        cost = _ONE_NODE if nodes == 1 else cost
        yield "write_sharing", group, group.write_s, cost if known else _NO_NODES
    if _badly_striped(group, settings.large_file):
        each = burst * group.writers / clients
        cost = probes.stripe_count(group.shared, clients, each, group.writers, group.stripe_count)
        yield "stripe_count", group, group.write_s, cost if known else _NO_NODES


def parts_of(job: Any, groups: list[Any], probes: Probes, settings: Harms) -> Iterator[Part]:
    alone = job.nprocs >= _FEWEST_PROCESSES and job.busiest_rank_share >= _ONE_RANK_SHARE
    for group in groups:
        if group.bytes:
            yield from _of_layout(job, group, probes, settings)
        if alone:
            spread = probes.one_rank(job.nodes, group.bytes)
            cost = _NO_NODES if math.isnan(job.nodes) else _ONE_NODE if job.nodes == 1 else spread
            yield "one_rank", group, group.write_s, cost
            yield "one_rank", group, group.read_s, Cost(basis="reading is not costed")
        if job.metadata_share >= _METADATA_SHARE:
            cost = Cost(basis="the time did not go on creating several files a process")
            if group.bytes and group.files >= 2 * group.writers:
                cost = probes.metadata(group.writers, group.files / group.writers)
            yield "metadata", group, group.meta_s, cost


def _row(parts: list[tuple[float, Cost]], hours_per_s: float) -> list[object]:
    costed = [(seconds, cost) for seconds, cost in parts if not math.isnan(cost.share)]
    others = [(seconds, cost) for seconds, cost in parts if math.isnan(cost.share)]
    stakes = [
        sum(seconds * getattr(cost, bound) for seconds, cost in costed) if costed else math.nan
        for bound in ("share", "low", "high")
    ]
    times = [sum(seconds for seconds, _ in group) for group in (parts, costed)]
    bases = [
        max(group, key=lambda part: part[0])[1].basis if group else None
        for group in (costed, others)
    ]
    return [times[0], *(seconds * hours_per_s for seconds in (*times, *stakes)), *bases]


def job_harms(
    jobs: pd.DataFrame,
    groups: pd.DataFrame,
    probes: Probes,
    mounts: Collection[str],
    settings: Harms,
) -> pd.DataFrame:
    """Return a row for each log and harm that it met. `mounts` are the probed file system's."""
    elsewhere = Cost(basis=ELSEWHERE if mounts else NO_MOUNT)
    elsewhere = elsewhere if probes.measured else _NO_PROBES
    of_job = defaultdict(list)
    for group in groups.itertuples():
        of_job[group.row].append(group)
    rows = []
    columns = ["log", "project", "nprocs", "nodes", "run_s", "time_slowest_s"]
    columns += ["busiest_rank_share", "metadata_share"]
    sound = ~jobs["status"].isin(UNSOUND)
    for job in jobs[columns].assign(width=widths(jobs))[sound].itertuples():
        met = defaultdict(list)
        for harm, group, seconds, cost in parts_of(job, of_job[job.Index], probes, settings):
            if seconds > 0:
                probed = probes.measured and group.mount in mounts
                met[harm].append((seconds, cost if probed else elsewhere))
        # Threads and reduced records can add up to more than the run, if that is known.
        hours_per_s = job.width / 3600 * min(1, job.run_s / max(job.time_slowest_s, 1e-9))
        rows += [
            [job.log, job.project, harm, job.run_s, *_row(parts, hours_per_s)]
            for harm, parts in met.items()
        ]
    names = columns_of("job_harms")[:-2]
    table = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(_HOURS, float))
    minor = table["seconds"] < settings.least_share * table["run_s"]
    table = table.assign(unit=f"{unit_of(jobs)}-hours", minor=minor.astype(bool))
    return table.sort_values(["at_stake", "hours_met"], ascending=False)


def unseen_in(jobs: pd.DataFrame, groups: pd.DataFrame, settings: Harms) -> pd.Series:
    """Whether each job may have met a harm that its log cannot show."""
    large = groups["bytes"] >= settings.large_file * groups["files"]
    blind = large & (groups["stripe_count"] == 0)
    return jobs["status"].isin(["partial", MAYBE_MAPPED, *UNSOUND]) | jobs.index.isin(
        groups["row"][blind]
    )


def _weightiest(rows: pd.DataFrame, column: str, weight: pd.Series) -> str | None:
    totals = weight.fillna(0).groupby(rows[column]).sum()
    return str(totals.idxmax()) if len(totals) else None


def ranked(met: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """Rank the costed harms by their stake, then the others by the hours spent that way."""
    rows = []
    for harm in HARMS:
        own = met[(met["harm"] == harm) & ~met["minor"]]
        uncosted = own["hours_met"] - own["hours_costed"]
        stakes = own["at_stake"] if own["at_stake"].sum() > 0 else own["hours_met"]
        rows.append(
            {
                "harm": harm,
                "logs": len(own),
                "logs_costed": own["at_stake"].count(),
                **own[_HOURS[:2]].sum(min_count=min(len(own), 1)),
                **own[_HOURS[2:]].sum(min_count=1),
                "unit": f"{unit_of(jobs)}-hours",
                "top_project": _weightiest(own, "project", stakes),
                "basis": _weightiest(own, "basis", own["hours_costed"]),
                "not_costed_because": _weightiest(own, "not_costed_because", uncosted),
            }
        )
    table = pd.DataFrame(rows)
    order = table.assign(stake=table["at_stake"].where(table["at_stake"] > 0))
    order = order.sort_values(["stake", "hours_met", "logs"], ascending=False, kind="stable")
    return table.loc[order.index].set_axis(range(1, len(table) + 1)).reset_index(names="rank")


def hours(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}" if number >= 0.001 else "0"


def _notes(harms: pd.DataFrame, probes: Probes, without_nodes: int, unseen: int) -> Iterator[str]:
    if harms["at_stake"].notna().any():
        yield (
            "A stake is the jobs' own time, times the share that the better way saved in the "
            "nearest probe; its interval is the probe's. Harms overlap, so stakes do not add up."
        )
    if probes.stand_ins and harms["logs_costed"].any():
        yield f"In the probes, {listed(probes.stand_ins)}."
    if without_nodes:
        yield f"Left out of the hours, for want of their nodes: {counted(without_nodes, 'log')}."
    if unseen:
        yield (
            f"Some harms cannot be seen in {counted(unseen, 'log')}: they are partial or in "
            "doubt, or have large files of unknown striping."
        )


def judge(
    harms: pd.DataFrame,
    met: pd.DataFrame,
    jobs: pd.DataFrame,
    probes: Probes,
    practical_size: float,
    unseen: pd.Series,
) -> Finding:
    """Answer `yes` if one harm's stake is a practical share of all I/O time. `no` if all of them
    together are not, even with the minor ones and every hour that could not be costed or, in the
    jobs marked `unseen`, not even looked at."""
    unit, width = harms["unit"].iloc[0], widths(jobs)
    in_io = width * jobs["time_slowest_s"].clip(upper=jobs["run_s"]) / 3600
    total = in_io.sum()
    if not total > 0:
        return answer(
            Verdict.UNKNOWN,
            "the logs have no time in I/O",
            "import logs of jobs that read or wrote files",
        )
    of_all = f"of their {hours(total)} {unit} in I/O"
    uncosted = (harms["hours_met"] - harms["hours_costed"]).fillna(0)
    top, open_harm = harms.iloc[0], harms.loc[uncosted.idxmax()]
    notes = list(_notes(harms, probes, width.isna().sum(), unseen.sum()))
    stake = (
        f"{HARMS[top['harm']]}, with {hours(top['at_stake'])} {of_all} at stake (95 % interval "
        f"{hours(top['at_stake_low'])} to {hours(top['at_stake_high'])}, "
        f"{counted(top['logs_costed'], 'log')})"
    )
    shares = top["at_stake"] / total, top["at_stake_low"] / total, top["at_stake_high"] / total
    if top["at_stake_low"] > 0 and top["at_stake"] >= practical_size * total:
        finding = answer(Verdict.YES, f"the jobs' costliest harm is {stake}", "", *notes)
        headline = f"jobs lose {percent(shares[0])} of I/O time to {HARMS[top['harm']]}"
        return finding.headed(headline).with_figure(*shares)
    most = met["at_stake_high"].sum() + (met["hours_met"] - met["hours_costed"]).sum()
    # Where the time in I/O is unknown, it may have been the whole run.
    at_most = in_io.fillna(width * jobs["run_s"] / 3600)
    most += at_most[unseen].sum()
    if probes.measured and width.count() >= MIN_JOBS and most < practical_size * total:
        sentence = (
            f"in {counted(width.count(), 'log')}, all five harms together put at most "
            f"{percent(most / total)} {of_all} at stake"
        )
        share, low = met[["at_stake", "at_stake_low"]].sum() / total
        return answer(Verdict.NO, sentence, "", *notes).with_figure(share, low, most / total)
    logs = jobs[["nodes"]].assign(hours=at_most, unseen=unseen)
    needs = what_settles(met, logs, bool(probes.measured), practical_size)
    if uncosted.sum() <= harms["at_stake_high"].sum():
        sentence = f"no harm is shown to cost the jobs {percent(practical_size)} of their I/O time"
        sentence += f": the costliest is {stake}" if top["at_stake"] > 0 else ""
        return answer(Verdict.UNKNOWN, sentence, needs, *notes).with_figure(*shares)
    part = f"{hours(uncosted.max())} are not" if open_harm["logs_costed"] else "none are"
    sentence = (
        f"the jobs meet {HARMS[open_harm['harm']]} in {hours(open_harm['hours_met'])} {of_all}, "
        f"of which {part} costed, as {open_harm['not_costed_because']}"
    )
    if top["at_stake"] > 0:
        notes.insert(0, f"Of what is costed, the most is {stake}.")
    return answer(Verdict.UNKNOWN, sentence, needs, *notes).with_figure(*shares)


def run(
    study: Path,
    kept: list[Path],
    instances: Path,
    table: Path,
    met: Path,
    finding: Path,
    path: str | None,
    practical_size: float,
    darshan: dict[str, Any],
) -> None:
    """`path` is the config's `filesystem.path`."""
    settings = Darshan(**darshan)
    read, _ = read_jobs(study, from_study(kept), settings)
    jobs, groups = distinct(read.logs), read.groups
    mounts = probed_mounts(study, list(groups["mount"].unique()), settings.mounts, path)
    probes = Probes(read_table(instances, experiments=EXPERIMENTS), settings.harms.reach)
    by_log = job_harms(jobs, groups, probes, mounts, settings.harms)
    harms = ranked(by_log, jobs)
    write_table(met, by_log)
    write_table(table, harms)
    unseen = unseen_in(jobs, groups, settings.harms)
    judge(harms, by_log, jobs, probes, practical_size, unseen).write(finding)
