"""An adaptive survey's next step, from the runs that it has measured."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from burstlab.formats.decisions import Decision, Outcome, Part, Policy, Standing, Stop, marked
from burstlab.formats.plan import Target
from burstlab.formats.runfile import RunFile
from burstlab.formats.sample import AT_LEAST, FAILED
from burstlab.stats.screening import screens
from burstlab.stats.visits import Bursts


def usable_targets(run: RunFile) -> list[Target]:
    table = run.tables["targets"]
    columns = (table[name].tolist() for name in ("name", "server", "pool", "unusable", "tier"))
    return [
        Target(name, server, pool, tier=int(tier or 0))
        for name, server, pool, unusable, tier in zip(*columns, strict=True)
        if not unusable
    ]


def _bursts(run: RunFile) -> pd.DataFrame:
    pairs, instances = run.tables["pairs"], run.tables["instances"]
    marks = map(marked, instances["setting"].tolist())
    screening = np.array([bool(mark and mark[0] != Part.STEPS) for mark in marks])
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log((pairs["burst_bytes"] / pairs["seconds"]).astype(np.float32).astype(float))
    columns = {
        "job": run.header.job,
        "start": pairs["start"].min(),
        "instance": pairs["instance"],
        "direction": instances["direction"][pairs["instance"]],
        "target": run.tables["targets"]["name"][pairs["target"]],
        "node": run.tables["nodes"]["name"][pairs["node"]],
        "log": np.where((pairs["status"] != FAILED) & np.isfinite(logs), logs, np.nan),
        "cut_off": pairs["status"] == AT_LEAST,
        "cached": pairs["cached"],
    }
    return pd.DataFrame(columns)[screening[pairs["instance"]] & (pairs["target"] >= 0)]


def _like_with_like(bursts: pd.DataFrame) -> pd.DataFrame:
    """Keep the bursts that may have met a cache only if they are most, and then no others."""
    timed = bursts["log"].notna()
    mostly_cached = bursts["cached"][timed].sum() > timed.sum() / 2
    return bursts[~timed | (bursts["cached"] == mostly_cached)]


def _standing(
    bursts: pd.DataFrame, targets: Sequence[Target], policy: Policy, directions: int
) -> Standing:
    names = pd.Index([target.name for target in targets])
    bursts = _like_with_like(bursts[bursts["target"].isin(names)]).sort_values(
        "start", kind="stable"
    )
    numbered = Bursts(
        job=pd.factorize(bursts["job"])[0],
        instance=bursts["instance"].to_numpy(),
        target=names.get_indexer(bursts["target"]),
        node=pd.factorize(bursts["node"])[0],
        log=bursts["log"].to_numpy(),
        cut_off=bursts["cut_off"].to_numpy(),
    )
    start = bursts.drop_duplicates("job")["start"].to_numpy()
    pools = pd.factorize(pd.Series([(target.tier, target.pool) for target in targets]))[0]
    servers = pd.factorize(pd.Series([target.server or None for target in targets]))[0]
    standing = Standing(dict.fromkeys(names, 1))
    for own, _, screen in screens(numbered, start, pools, servers, policy, directions):
        for name, outcome, visits in zip(
            names[own], screen.outcomes(), screen.visits_wanted().tolist(), strict=True
        ):
            standing.leads[name] = visits
            if outcome != Outcome.OPEN:
                del standing.leads[name]
                standing.settled.setdefault(outcome.value, []).append(name)
    return standing


def decide(number: int, runs: Sequence[RunFile], policy: Policy, directions: list[str]) -> Decision:
    """Decide on run `number`. The targets are those that the latest of `runs` could use."""
    if not runs:
        return Decision(number, {})
    runs = sorted(runs, key=lambda run: run.tables["pairs"]["start"].min())
    bursts, targets = pd.concat(map(_bursts, runs), ignore_index=True), usable_targets(runs[-1])
    standings = {
        way: _standing(bursts[bursts["direction"] == way], targets, policy, len(directions))
        for way in directions
    }
    stop = "" if any(own.leads for own in standings.values()) else Stop.SETTLED.value
    return Decision(number, standings, [run.header.job for run in runs], stop)
