"""Splitting each pair's slowness between its block, its target, its node and its server.

The model is a sum of logarithms, fitted one part at a time. Where the pairing of nodes with targets
varies, it makes no difference which of the two is fitted first. Where it does not, the first takes
all the blame. Fitting both ways therefore shows what the data cannot tell apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints
from burstlab.stats.piecewise import pieces
from burstlab.stats.spells import LEAST_MEMORY_S
from burstlab.topics.variation.effects import Effects, Membership
from burstlab.topics.variation.loads import CROWD
from burstlab.topics.variation.occasions import Clock, clock_of
from burstlab.topics.variation.score_file import KINDS, Scores
from burstlab.topics.variation.stalls import STALL, find_stalls

_MOST_SWEEPS, _SETTLED = 6, 0.01
_NEIGHBOURS, _LARGE = 21, 0.1


@dataclass(frozen=True)
class Fit:
    """What the model says about one kind of component."""

    effects: Effects
    """Against its peers."""
    taken_off: Floats
    """What each component is held to account for when the other kinds are judged."""
    cells: pd.DataFrame
    """Each `member`'s `level` in each `job`, against its peers."""
    spread: Flags
    """Which components were seen on enough occasions to rule out other users."""
    stalls: pd.DataFrame
    alike: Ints
    """A number that the components share whose dips and stalls can be held against each other."""


def _against(
    members: Membership,
    values: Floats,
    cutoff: float,
    plain: Effects,
    effects: Effects,
    taken_off: Floats,
    alike: Ints,
) -> Fit:
    """Put a fit together. `plain` are the members' levels in `values`, and `effects` the same
    against their peers."""
    cells = members.cells(values, cutoff)
    cells["level"] -= (plain.value - effects.value)[cells["member"]]
    if (large := np.abs(taken_off) > _LARGE).any():
        # Where such a part was well after all, taking its effect off made the rest look slow.
        unaffected = cells["level"].where(np.abs(effects.value[cells["member"]]) < _LARGE)
        of_job = unaffected.groupby(cells["job"])
        shift = of_job.transform("median").where(of_job.transform("count") > 4, 0)
        # Each was held against the others, so its own share of the shift never reached it.
        cells["level"] -= shift * (1 - large[cells["member"]] / large.sum())
    usual, stalls = np.minimum(plain.value, 0), []
    for number in range(alike.max(initial=0) + 1):
        own = members.telling & np.append(alike == number, False)[members.member]
        stalled = own & np.concatenate(
            [
                values[rows] - np.append(usual, 0)[members.member[rows]] < STALL
                for rows in pieces(len(own))
            ]
        )
        member, bursts = members.member[stalled], np.bincount(members.member[own])
        residuals = values[stalled] - usual[member]
        stalls.append(find_stalls(member, *members.units_and_jobs(stalled), residuals, bursts))
    return Fit(
        effects, taken_off, cells.dropna(subset="level"), members.spread, pd.concat(stalls), alike
    )


def _alike(scores: Scores, view: int, kind: str) -> Ints:
    """Disks dip more than flash, and a target that its server holds back dips less than others."""
    loads, classes = scores.loads, scores.components(kind)["class"]
    crowded = (loads["view"] == view) & (loads["kind"] == kind) & (loads["held_by"] == CROWD)
    held_back = classes.index.isin(loads["member"][crowded]).astype(int)
    return grouping.numbered(pd.factorize(classes)[0], held_back)


def _fit(
    logs: Floats,
    block: Ints,
    kinds: Mapping[str, Membership],
    scores: Scores,
    view: int,
    cutoff: float,
) -> dict[str, Fit]:
    """Fit log bandwidth as block + each of `kinds` in turn, by Huber's estimator."""
    taken: dict[str, Floats] = {kind: np.zeros(members.count) for kind, members in kinds.items()}

    def unexplained() -> Floats:
        left = np.zeros(len(logs))
        for kind, members in kinds.items():
            left += members.by_row(taken[kind])
        np.subtract(logs, left, out=left)
        left -= grouping.levels(left, block, cutoff)[block]
        return left

    for _ in range(_MOST_SWEEPS):
        left, unsettled = unexplained(), False
        for kind, members in kinds.items():
            left += members.by_row(taken[kind])
            # Only clear effects are taken off. A rarely seen node would otherwise soak up noise,
            # and make its targets look steadier than they are.
            clear = members.effects(left, cutoff).clear()
            moved = np.abs(clear - taken[kind]) > _SETTLED
            unsettled |= bool((moved & (np.abs(clear) > 5 * _SETTLED)).any())
            taken[kind] = clear
            left -= members.by_row(clear)
        if not unsettled:
            break
    fits, left = {}, unexplained()
    for kind, members in kinds.items():
        classes = scores.components(kind)["class"]
        own = grouping.against_the_others(left, block, members.member, cutoff)
        own += members.by_row(taken[kind])
        plain = members.effects(own, cutoff).counted_once(taken[kind], classes)
        effects = plain.against_peers(classes)
        alike = _alike(scores, view, kind)
        fits[kind] = _against(members, own, cutoff, plain, effects, taken[kind], alike)
        del own  # Before the next is made.
    return fits


class Attribution:
    def __init__(self, scores: Scores, view: int) -> None:
        self._scores, self._view = scores, view
        self.pairs = scores.compared(view, "block", "job", "bytes_per_s", "equivalent", *KINDS)
        self._block, self._job = (self.pairs[name].to_numpy() for name in ("block", "job"))
        self._logs = np.log(self.pairs["bytes_per_s"].to_numpy(float))
        self._cutoff = grouping.huber_cutoff(self._logs, self._block)
        self.clock = self._clock(scores.jobs["start"].to_numpy())
        self._kinds = {kind: self._membership(kind, self.clock) for kind in ("target", "node")}

    def _membership(self, kind: str, clock: Clock) -> Membership:
        count = len(self._scores.components(kind))
        return Membership(self.pairs[kind].to_numpy(), self._job, self._block, count, clock)

    def _clock(self, start: Floats) -> Clock:
        """The jobs' times, and how long the targets' dips last, or else the nodes'."""
        kind = "target" if self.pairs["target"].max() > 0 else "node"
        left = self._logs - grouping.levels(self._logs, self._block, self._cutoff)[self._block]
        cells = self._membership(kind, Clock(start, LEAST_MEMORY_S)).cells(left, self._cutoff)
        server = self._scores.server_of[cells["member"]] if kind == "target" else -1
        server = np.where(server >= 0, server, -1 - cells["member"])
        return clock_of(start, cells.assign(server=server))

    def targets_and_nodes(self, order: Sequence[str]) -> dict[str, Fit]:
        kinds = {kind: self._kinds[kind] for kind in order}
        return _fit(self._logs, self._block, kinds, self._scores, self._view, self._cutoff)

    def servers(self, node_fits: Sequence[Fit], witnesses: Flags) -> list[Fit]:
        """Fit the servers by the targets that are `witnesses`, after each fit of the nodes."""
        target, server = (self.pairs[name].to_numpy() for name in ("target", "server"))
        rows = (server >= 0) & np.append(witnesses, False)[target]
        visit = grouping.numbered(self._block[rows], server[rows])
        server, job, block = (
            grouping.of_group(values[rows], visit) for values in (server, self._job, self._block)
        )
        block = grouping.numbered(block)
        members = Membership(server, job, block, len(self._scores.servers), self.clock)
        del job

        def levels(nodes: Fit) -> Floats:
            logs = (self._logs - self._kinds["node"].by_row(nodes.taken_off))[rows]
            return grouping.levels(logs, visit, self._cutoff)

        model = block, {"server": members}, self._scores, self._view, self._cutoff
        return [_fit(levels(nodes), *model)["server"] for nodes in node_fits]

    def nodes_across_jobs(self) -> list[Fit]:
        """Fit the nodes against all equivalent pairs of the study, and against those of the jobs
        around theirs. Only this shows slow nodes that share jobs with none but each other."""
        pairs, count = self.pairs, len(self._scores.nodes)
        classes = [
            np.append(pd.factorize(self._scores.components(kind)["class"])[0], -1)[pairs[kind]]
            for kind in self._kinds
        ]
        alike = grouping.numbered(pairs["equivalent"].to_numpy(), *classes)
        logs = self._logs - pd.Series(self._logs).groupby(alike).transform("median").to_numpy()
        of_job = pd.Series(logs).groupby(self._job).median()
        trend = of_job.rolling(_NEIGHBOURS, center=True, min_periods=1).quantile(0.75)
        members = Membership(pairs["node"].to_numpy(), self._job, alike, count, self.clock)
        fits, alike = [], _alike(self._scores, self._view, "node")
        for values in (logs, logs - trend.loc[self._job].to_numpy()):
            plain = members.effects(values, self._cutoff)
            effects = plain.against_peers(self._scores.nodes["class"])
            fits.append(
                _against(members, values, self._cutoff, plain, effects, np.zeros(count), alike)
            )
        return fits
