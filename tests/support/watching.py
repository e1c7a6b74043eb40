"""SYNTHETIC days of the daily preset, in memory, with the physics of `cases/tables.py`.

Other users hold 5 % of the targets back for two minutes and 3 % for four hours, 3 % of bursts have
a hiccup, and each job has its own level. Nothing here is known to the alerts.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from burstlab.base.times import epoch_seconds, iso_times
from burstlab.results.catalog import columns_of
from burstlab.results.notebook import Notebook
from burstlab.topics.alerts.bursts import Bursts
from burstlab.topics.alerts.commands import all_new_alerts
from burstlab.topics.alerts.outages import outage_table
from burstlab.topics.alerts.settings import Alerts
from burstlab.topics.history.changes import TIMES, change_table, fit_levels
from burstlab.topics.history.settings import Changes
from burstlab.topics.variation.scores import by_target_and_job, score_pairs
from burstlab.topics.variation.slow_components import judge_scores
from burstlab.topics.variation.suspects import suspect_table
from support.cases.tables import DAY, HOUR, MIB, T0, Site

SYSTEM = "SYNTHETIC"
PROBES = [
    f"{motif}_{way}" for motif in ("fpp", "hacc", "shared", "vpic") for way in ("write", "read")
]


@dataclass(frozen=True)
class Daily(Site):
    width: int = 2
    jobs: int = 365
    spacing: float = DAY
    visits: int = 4
    visit_spacing: float = 120
    mib: int = 64
    directions: int = 2


def _plan(random, site):
    """As `daily_targets` lays it out: two processes on each node, and one order for all visits."""
    servers, pairs = site.targets // site.per_server, 2 * site.width
    groups = -(-site.targets // pairs)
    order = np.argsort(random.random((site.jobs, site.per_server, servers)), axis=1) * servers
    order = (order + np.arange(servers)).take(random.permutation(servers), axis=2)
    order = order.reshape(site.jobs, -1)[:, np.arange(groups * pairs) % site.targets]
    shape = site.jobs, site.visits, groups, site.directions, pairs
    job, visit, group, way, place = (axis.ravel() for axis in np.indices(shape, np.int32))
    instance = np.arange(len(job), dtype=np.int32) // pairs
    held = np.argsort(random.random((site.jobs, site.nodes)), axis=1)[:, : site.width]
    turn = random.integers(site.width, size=instance[-1] + 1)
    begin = (
        T0 + 6 * HOUR + site.spacing * (np.arange(site.jobs) + random.uniform(0, 0.3, site.jobs))
    )
    step = max(site.visit_spacing / groups / site.directions, 0.25)
    target = order[job, group * pairs + place]
    rows = {
        "job": job,
        "instance": instance,
        "setting": way,
        "node": held[job, (place + turn[instance]) % site.width],
        "target": target,
        "server": target % servers,
        "start": begin[job] + 60 + step * ((visit * groups + group) * site.directions + way),
    }
    return pd.DataFrame(rows), begin


def _free(random, site, rows):
    """The share of each burst's target that other users leave."""
    free = random.lognormal(0, 0.02, site.targets)[rows["target"]]
    free *= random.lognormal(0, 0.1, site.jobs)[rows["job"]]
    for share, seconds in site.busy:
        slot = (rows["start"] / seconds + random.random(site.targets)[rows["target"]]).astype(int)
        spell, spells = pd.factorize(slot * site.targets + rows["target"])
        busy = random.random(len(spells)) < share
        free *= np.where(busy, random.uniform(0.3, 0.8, len(spells)), 1)[spell]
    return free


def _seconds(random, site, mib, rate):
    stall = np.where(random.random(len(rate)) < site.hiccups, random.exponential(0.4, len(rate)), 0)
    with np.errstate(divide="ignore"):
        return 0.01 + mib / (rate * random.lognormal(0, site.jitter, len(rate))) + stall


@dataclass(frozen=True)
class Days:
    bursts: Bursts
    observations: pd.DataFrame

    def until(self, day):
        """What is known after that day's job."""
        rows, jobs = self.bursts.rows, self.bursts.jobs
        bursts = replace(self.bursts, rows=rows[rows["job"] <= day], jobs=jobs[: day + 1])
        return Days(bursts, self.observations[: len(PROBES) * (day + 1)])

    def outages(self):
        return outages_of(self.observations, self.bursts)


def outages_of(observations, bursts=None):
    observations = observations.reindex(columns=[*{*observations, *columns_of("observations")}])
    daily = pd.DataFrame(columns=columns_of("daily"))
    return outage_table(observations.assign(noted=False), daily, bursts, Alerts().below)


def days(seed=0, fault=lambda rows: 1.0, **site):
    """`fault` maps the bursts to factors on their bandwidth, with 0 for a failure.

    The probes wait for their slowest burst: of four targets, or of all that a shared file is on.
    """
    random, site = np.random.default_rng(seed), Daily(**site)
    rows, begin = _plan(random, site)
    factor = np.broadcast_to(fault(rows), len(rows))
    rate = np.minimum(site.process, site.target * _free(random, site, rows)) * factor
    seconds = _seconds(random, site, site.mib, rate)
    with np.errstate(divide="ignore"):
        log = np.where(factor > 0, np.log(site.mib * MIB / seconds), np.nan).astype("f4")
    rows = rows.assign(log=log, errno=np.where(factor > 0, 0, 5), hardware=0)
    ways = ["write", "read"][: site.directions]
    settings = {"experiment": "daily_targets", "direction": ways, "cached": False, "plain": True}
    names = {
        "node": [f"cn{number:04d}" for number in range(site.nodes)],
        "target": [f"OST{number:04x}" for number in range(site.targets)],
        "server": [f"oss{number:02d}" for number in range(site.targets // site.per_server)],
    }
    bursts = Bursts(
        rows,
        pd.DataFrame({"system": SYSTEM, "start": begin}),
        pd.DataFrame(settings).assign(size=26, chosen=False),
        names,
        pd.DataFrame(columns=["job", "target", "server", "reason"]),
    )
    pairs, speeds = 2 * site.width, []
    by_way = rate.reshape(site.jobs, site.visits, -1, site.directions, pairs)[:, 0]
    for number, probe in enumerate(PROBES):
        own = by_way[:, :, number % site.directions]
        if probe.startswith(("fpp", "hacc")):
            own = own[np.arange(site.jobs), random.integers(own.shape[1], size=site.jobs)]
        else:  # A process goes at the pace of the slowest stripe, unless it has others to write.
            own = own.reshape(site.jobs, -1)[:, : 128 * pairs]
            own = np.minimum(np.median(own, axis=1), 2 * own.min(axis=1)).repeat(pairs)
        slowest = _seconds(random, site, 128, own.ravel()).reshape(-1, pairs).max(axis=1)
        speeds.append(pairs * 128 * MIB / slowest)
    speed = pd.Series(np.transpose(speeds).ravel())
    observations = {
        "system": SYSTEM,
        "probe": PROBES * site.jobs,
        "start": iso_times(pd.Series((begin[:, None] + 5 * np.arange(len(PROBES))).ravel())),
        "bytes_per_s": speed.where(speed > 0),
        "status": np.where(speed > 0, "ok", "failed"),
    }
    return Days(bursts, pd.DataFrame(observations))


def during(first, last, factor, where="job >= 0"):
    """A fault from day `first` to day `last`, on the bursts that match."""
    return lambda rows: np.where(rows["job"].between(first, last) & rows.eval(where), factor, 1.0)


class Cron:
    """Looks for alerts as `status --alert` does, in tables that are given."""

    def __init__(self):
        self.told = []

    def look(self, **tables):
        names = "outages", "observations", "runs", "changes", "components", "suspects", "histories"
        empty = {
            name: pd.DataFrame(columns=columns_of(name)) for name in (*names, "target_history")
        }
        new, self.told = all_new_alerts(empty | tables, self.told, SYSTEM, 0.1, Notebook())
        return [f"{alert.problem.upper()}: {alert.text}" for alert in new]

    def follow(self, history, days):
        """Return each day's lines, for those of the `days` that have any."""
        lines = {}
        for day in days:
            known = history.until(day)
            if new := self.look(outages=known.outages(), observations=known.observations):
                lines[day] = new
        return lines


def changes_of(observations):
    """changes.csv, as the rule `changes` makes it."""
    rows = observations.assign(start=epoch_seconds(observations["start"]))
    rows["fraction_of_peak"] = rows["bytes_per_s"] / rows["bytes_per_s"].max()
    table = change_table(fit_levels(rows, Changes()), [], Changes(), 0.1).replace("", None)
    return table.assign(**{name: iso_times(table[name].dropna()) for name in TIMES})


def verdicts_of(bursts):
    """The tables of the rules `scores` and `components`, for the visits to the targets."""
    rows, names = bursts.rows, bursts.names
    servers = np.resize(names["server"], len(names["target"]))
    blank = dict.fromkeys(("pool", "device", "unusable", "tier"), "") | {"fullness": np.nan}
    firsts = rows.drop_duplicates("instance")
    plain = {"setting": "", "writers": 4, "shared": False, "stripe_count": 1, "role": "probe"}
    pairs = {"layout": -1, "burst_bytes": 64 * MIB, "status": 0, "cached": False}
    attempts = bursts.jobs.assign(experiment="daily_targets", design="", run=bursts.jobs.index)
    attempts["job"] = attempts["run"].astype("str")
    tables = {
        "pairs": rows[["instance", "node", "target"]].assign(
            client=rows["node"], seconds=64 * MIB / np.exp(rows["log"]), **pairs
        ),
        "instances": pd.DataFrame(
            {"attempt_row": firsts["job"].to_numpy(), **plain}
            | {"direction": np.array(["write", "read"])[firsts["setting"]]}
        ),
        "attempts": attempts,
        "targets": pd.DataFrame({"name": names["target"], "server": servers, **blank}),
        "nodes": pd.DataFrame({"name": names["node"]}),
    }
    scores = score_pairs(tables, pd.Series(True, attempts.index), {})
    unusable = pd.DataFrame(columns=["name", "unusable", "job", "start"], dtype="str")
    components, suspects = judge_scores(scores, attempts, unusable, 0.1)
    history = by_target_and_job(scores)
    return {
        "components": components,
        "suspects": suspect_table(suspects).replace("", None),
        "target_history": history.assign(start=iso_times(history["start"])),
    }
