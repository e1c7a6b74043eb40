"""The outages of nodes, servers and targets.

A burst is held against its peers in the job, which takes out whatever slows them all, and then
against what its target and its node usually get. The kinds are judged in turn, and the bursts of a
part that is low say nothing about the next kind: a slow server's targets are not slow.
"""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.units import counted, some_of
from burstlab.formats.plan import SEEN_FROM
from burstlab.stats.grouping import Flags, Floats, Ints
from burstlab.stats.piecewise import ranges_of
from burstlab.topics.alerts.bursts import Bursts
from burstlab.topics.alerts.peers import against_peers, ranked
from burstlab.topics.alerts.spells import FAR, OCCASION_S, USUAL_RESULTS, Result, Spell, Watch
from burstlab.topics.alerts.tail import Tail
from burstlab.topics.alerts.wording import PARTS

_EXCUSED = 6
"""One in so many of a part's bursts may be fast, as through a cache, and it is still low."""
_REPEATS = 3
"""Results of one, two, and this many bursts or more have a tail each."""
_YOUNG_JOBS = 3
_OTHER_HARDWARE = 0.25
"""If over this share of the targets is slow when first seen, they are of another make."""
_DISTURBED = math.log(0.5)

Columns = dict[str, NDArray[Any]]


def _only(bursts: Columns, which: Flags) -> Columns:
    return bursts if which.all() else {name: values[which] for name, values in bursts.items()}


class _Usual:
    """Each member's median over its latest results, and 0 before it has any."""

    def __init__(self, members: int) -> None:
        self._latest = np.full((members, USUAL_RESULTS), np.inf, np.float32)
        self.results = np.zeros(members + 1, int)
        self.level = np.zeros(members + 1)
        """The last is that of the member -1, which is unknown."""

    def add(self, members: Ints, levels: Floats) -> None:
        self._latest[members, self.results[members] % USUAL_RESULTS] = levels
        self.results[members] += 1
        known = np.minimum(self.results[members], USUAL_RESULTS)
        latest, rows = np.sort(self._latest[members]), np.arange(len(members))
        self.level[members] = (latest[rows, (known - 1) // 2] + latest[rows, known // 2]) / 2


@dataclass(frozen=True)
class _Cells:
    """What one job showed of each of its members of one kind."""

    members: Ints
    of_burst: Ints
    level: Floats
    best: Floats
    lowest: list[Floats]
    """The lowest burst, and the next."""
    repeats: Ints
    failed: Flags

    @classmethod
    def of(cls, bursts: Columns, kind: str) -> "_Cells":
        members, of_burst = np.unique(bursts[kind], return_inverse=True)
        values, first, timed = ranked(bursts["dip"], of_burst)
        every, last = np.bincount(of_burst), np.maximum(timed - 1, 0)
        level = (values[first + last // 2] + values[first + timed // 2]) / 2
        # One failing target is half of a small server's bursts, or of a node's.
        failed = timed <= (every // 2 if kind == "target" else every // _EXCUSED)
        best = values[first + last - timed // _EXCUSED]
        lowest = [values[first + np.minimum(place, last)] for place in range(_REPEATS - 1)]
        return cls(members, of_burst, level, best, lowest, np.minimum(timed, _REPEATS), failed)


def _occasions(starts: Floats) -> int:
    occasions, counted_at = 0, -math.inf
    for start in np.sort(starts).tolist():
        if start - counted_at >= OCCASION_S:
            occasions, counted_at = occasions + 1, start
    return occasions


def _distinct(members: Ints) -> Ints:
    return np.unique(members[members >= 0])


class _Direction:
    """Follows every part in writes, or in reads."""

    def __init__(self, names: dict[str, list[str]], below: float, noun: str) -> None:
        self._names, self._noun, self._limit, self._jobs = names, noun, math.log(below), 0
        self.watches = {kind: Watch(below) for kind in PARTS}
        self._usual = {kind: _Usual(len(names[kind])) for kind in PARTS}
        self._tails = {kind: [Tail(self._limit) for _ in range(_REPEATS + 1)] for kind in PARTS}

    def see(self, start: float, bursts: Columns) -> None:
        self._jobs += 1
        dip = bursts["relative"].astype(float)
        for kind in ("target", "node"):
            dip -= self._usual[kind].level[bursts[kind]]
        bursts = bursts | {"dip": dip}
        # An instance in which nobody did well met a bad moment of the whole file system.
        instance = bursts["instance"] - bursts["instance"].min()
        went_well = np.bincount(instance, dip > _DISTURBED)[instance] > 0
        bursts = _only(bursts, went_well | ~bursts["spans"])
        for kind in PARTS:
            if len(bursts[kind]) and bursts[kind].max() >= 0:
                bursts = _only(bursts, ~self._judge(kind, start, bursts))

    def _judge(self, kind: str, start: float, bursts: Columns) -> Flags:
        """Take the job's results for one kind, and return the bursts of the parts in trouble."""
        cells, watch, usual = _Cells.of(bursts, kind), self.watches[kind], self._usual[kind]
        known, is_new = cells.members >= 0, usual.results[cells.members] == 0
        low = known & (cells.best < np.where(is_new, min(FAR, self._limit), self._limit))
        if kind != "node" and (low & is_new).sum() > max(_OTHER_HARDWARE * known.sum(), 1):
            low &= ~is_new
        low = known & (low | cells.failed)
        ordinary, troubled = known & ~low, np.zeros(len(low), bool)
        watched = bool(watch.current) and ordinary & np.isin(cells.members, list(watch.current))
        for place in np.flatnonzero(watched):
            member, tail = int(cells.members[place]), self._tails[kind][cells.repeats[place]]
            ordinary[place] = watch.not_low(member, Result(start, cells.level[place]), tail)
            troubled[place] = not ordinary[place]
        for repeats in range(1, _REPEATS + 1):
            self._tails[kind][repeats].add(cells.best[ordinary & (cells.repeats == repeats)])
        # What fewer bursts would have shown, for the day on which a part is left with no more.
        for repeats, levels in enumerate(cells.lowest, 1):
            self._tails[kind][repeats].add(levels[ordinary & (cells.repeats > repeats)])
        # A server has no usual level beside those of its targets, so its own stays 0.
        levels = (cells.level + usual.level[cells.members]) * (kind != "server")
        usual.add(cells.members[ordinary], levels[ordinary])
        for place in np.flatnonzero(low):
            own = _only(bursts, cells.of_burst == place)
            if not self._is_to_blame(kind, own, bursts):
                continue
            tail = self._tails[kind][cells.repeats[place]]
            if self._jobs <= _YOUNG_JOBS:  # The others' dips are all that is known of such dips.
                others = low & ~cells.failed & (cells.repeats == cells.repeats[place])
                others[place] = False
                tail = tail.including(cells.best[others])
            result = self._failure(kind, start, own)
            if not cells.failed[place]:
                result = self._dip(kind, start, own, cells.level[place], cells.best[place])
            a_year = 365 * int(known.sum())
            watch.low(int(cells.members[place]), result, tail, a_year, not is_new[place])
            troubled[place] = True
        return troubled[cells.of_burst]

    def _is_to_blame(self, kind: str, own: Columns, bursts: Columns) -> bool:
        """Whether these low bursts are not as well explained by a part of a later kind."""
        if kind == "server":
            return len(_distinct(own["target"])) > 1
        if kind == "target" or own["target"].max() < 0:
            return True
        others = bursts["node"] != own["node"][0]
        fine = bursts["dip"] > self._limit
        if np.isin(own["target"], bursts["target"][others & fine]).any():
            return True
        unshared = ~np.isin(own["target"], bursts["target"][others])
        by = "server" if len(_distinct(bursts["server"])) > 1 else "target"
        return len(_distinct(own[by][unshared])) > 1

    def _partners(self, kind: str, own: Columns) -> str:
        def named(other: str) -> list[str]:
            return [self._names[other][member] for member in _distinct(own[other])]

        nodes, targets = named("node"), sorted(named("target"))
        if kind == "node":
            return f", on {counted(len(targets), 'target')}" if targets else ""
        words = f", on {some_of(targets)}" if kind == "server" else ""
        if len(nodes) == 1:
            words += f", all from {nodes[0]}"
        elif nodes:
            words += f", from {len(nodes):,} nodes"
        if kind == "target" and (servers := named("server")):
            words += f"; its server is {servers[0]}"
        return words

    def _dip(self, kind: str, start: float, own: Columns, level: float, best: float) -> Result:
        low = own["dip"] <= best
        words = f"{low.sum():,} of {counted(len(low), self._noun)} that slow"
        rate = math.exp(np.nanmedian(own["log"]))
        occasions = _occasions(own["start"][low])
        return Result(start, level, best, rate, occasions, words + self._partners(kind, own))

    def _failure(self, kind: str, start: float, own: Columns) -> Result:
        failed = np.isnan(own["dip"])
        errors = [os.strerror(number) for number in np.unique(own["errno"][failed]) if number]
        words = f"{failed.sum():,} of {counted(len(failed), self._noun)} failed"
        words += f" ({some_of(errors, 2)})" if errors else " or never ended"
        return Result(start, math.nan, evidence=words + self._partners(kind, own))


def _left_out(bursts: Bursts, below: float) -> Iterator[tuple[str, int, Spell]]:
    """The spells in which jobs could not use a target, or any of a server's."""
    unusable, rows = bursts.unusable, bursts.rows
    if unusable.empty:
        return
    worked = rows.loc[rows["log"].notna() & (rows["target"] >= 0), ["job", "target", "server"]]
    worked = worked.drop_duplicates(["job", "target"])
    # One that never took a file is not in service, unless it refused one.
    since = unusable["target"].map(worked.groupby("target")["job"].min())
    refused = unusable["reason"].str.contains(SEEN_FROM, regex=False)
    unusable = unusable[(since <= unusable["job"]) | refused]
    behind = pd.concat([worked, unusable]).groupby("server")["target"].nunique()
    lost = unusable.groupby(["job", "server"])["target"].transform("size")
    whole = (lost > 1) & (lost >= unusable["server"].map(behind)) & (unusable["server"] >= 0)
    for kind, down in (("server", unusable[whole]), ("target", unusable[~whole])):
        watch, tail = Watch(below), Tail(0)
        back = worked[worked[kind].isin(down[kind])].assign(reason="")
        events = pd.concat([down, back]).drop_duplicates(["job", kind]).sort_values("job")
        for job, member, reason in events[["job", kind, "reason"]].itertuples(index=False):
            result = Result(bursts.jobs["start"][job], 0.0)
            if reason:
                what = "it" if kind == "target" else "any of its targets"
                words = f"the job could not use {what}: {reason}"
                watch.low(member, replace(result, level=math.nan, evidence=words), tail, 1)
            else:
                watch.not_low(member, replace(result, level=math.inf), tail)
        yield from ((kind, member, spell) for member, spell in watch.outages)


def part_spells(bursts: Bursts, below: float) -> Iterator[tuple[str, str, str, Spell]]:
    """Yield each outage's kind, name, direction and spell."""
    for kind, member, spell in _left_out(bursts, below):
        yield kind, bursts.names[kind][member], "both", spell
    starts = bursts.jobs["start"].to_numpy()
    followers = {way: _Direction(bursts.names, below, way) for way in ("write", "read")}
    for of_some_jobs in ranges_of(bursts.rows, "job"):
        rows = against_peers(replace(bursts, rows=of_some_jobs))
        for direction, follower in followers.items():
            own = rows[rows["read"] == (direction == "read")]
            columns = {name: own[name].to_numpy() for name in own}
            jobs, firsts, counts = np.unique(columns["job"], return_index=True, return_counts=True)
            for job, first, end in zip(jobs, firsts, firsts + counts, strict=True):
                follower.see(starts[job], {name: each[first:end] for name, each in columns.items()})
    for direction, follower in followers.items():
        for kind, watch in follower.watches.items():
            for member, spell in watch.outages:
                yield kind, bursts.names[kind][member], direction, spell
