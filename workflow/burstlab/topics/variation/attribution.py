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
from burstlab.topics.variation.effects import Effects, Membership
from burstlab.topics.variation.score_file import KINDS, Scores

_MOST_SWEEPS, _SETTLED = 6, 0.01


@dataclass(frozen=True)
class Fit:
    """What the model says about one kind of component."""

    effects: Effects
    """Against its peers."""
    taken_off: Floats
    """What each component is held to account for when the other kinds are judged."""
    cells: pd.DataFrame
    """Each `member`'s `level` in each `job`, against the other pairs of its blocks."""
    peers: Floats
    """For each component, the level of its peers on the scale of `cells`."""


def _fit(
    logs: Floats, block: Ints, kinds: Mapping[str, Membership], scores: Scores, cutoff: float
) -> dict[str, Fit]:
    """Fit log bandwidth as block + each of `kinds` in turn, by Huber's estimator."""
    taken: dict[str, Floats] = {kind: np.zeros(members.count) for kind, members in kinds.items()}
    by_row: dict[str, Floats] = {kind: np.zeros(len(logs)) for kind in kinds}
    for _ in range(_MOST_SWEEPS):
        left = logs - sum(by_row.values())
        left -= grouping.levels(left, block, cutoff)[block]
        unsettled = False
        for kind, members in kinds.items():
            left += by_row[kind]
            # Only clear effects are taken off. A rarely seen node would otherwise soak up noise,
            # and make its targets look steadier than they are.
            clear = members.effects(left, cutoff).clear()
            moved = np.abs(clear - taken[kind]) > _SETTLED
            unsettled |= bool((moved & (np.abs(clear) > 5 * _SETTLED)).any())
            taken[kind], by_row[kind] = clear, members.by_row(clear)
            left -= by_row[kind]
        if not unsettled:
            break
    fits = {}
    left = logs - sum(by_row.values())
    left -= grouping.levels(left, block, cutoff)[block]
    for kind, members in kinds.items():
        classes = scores.components(kind)["class"]
        own = grouping.against_the_others(left, block, members.member, cutoff) + by_row[kind]
        plain = members.effects(own, cutoff).counted_once(taken[kind], classes)
        effects = plain.against_peers(classes)
        cells = members.cells(own, cutoff)
        fits[kind] = Fit(effects, taken[kind], cells, plain.value - effects.value)
    return fits


class Attribution:
    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self._pairs = scores.compared("block", "job", "bytes_per_s", *KINDS)
        self._block, self._job = (self._pairs[name].to_numpy() for name in ("block", "job"))
        self._logs = np.log(self._pairs["bytes_per_s"].to_numpy(float))
        self._cutoff = grouping.huber_cutoff(self._logs, self._block)
        self._kinds = {}
        for kind in ("target", "node"):
            member, count = self._pairs[kind].to_numpy(), len(scores.components(kind))
            self._kinds[kind] = Membership(member, self._job, self._block, count)

    def targets_and_nodes(self, order: Sequence[str]) -> dict[str, Fit]:
        kinds = {kind: self._kinds[kind] for kind in order}
        return _fit(self._logs, self._block, kinds, self._scores, self._cutoff)

    def servers(self, node_fits: Sequence[Fit], witnesses: Flags) -> tuple[list[Fit], Floats]:
        """Fit the servers by the targets that are `witnesses`, after each fit of the nodes. Also
        return how many times as many pairs as its peers each server had at once."""
        target, server = (self._pairs[name].to_numpy() for name in ("target", "server"))
        visit = grouping.numbered(self._block, server)
        load = np.log(grouping.sizes(visit))
        rows = np.flatnonzero((server >= 0) & np.append(witnesses, False)[target])
        visit = grouping.numbered(visit[rows])
        server, job, block, load = (
            grouping.of_group(values[rows], visit)
            for values in (server, self._job, self._block, load)
        )
        block = grouping.numbered(block)
        members = Membership(server, job, block, len(self._scores.servers))
        fits: list[Fit] = []
        for nodes in node_fits:
            logs = self._logs - self._kinds["node"].by_row(nodes.taken_off)
            levels = grouping.levels(logs[rows], visit, self._cutoff)
            fits += _fit(levels, block, {"server": members}, self._scores, self._cutoff).values()
        crowding = members.effects(load - grouping.means(load, block)[block], cutoff=10.0)
        return fits, np.exp(crowding.against_peers(self._scores.servers["class"]).value)
