"""The test for slowness that lasts, and the choice between target, node and server as its cause."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy
from scipy import special

from burstlab.stats.grouping import Flags, Floats, Ints
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.wording import PAIRING
from burstlab.topics.variation.attribution import Attribution, Fit
from burstlab.topics.variation.effects import Effects
from burstlab.topics.variation.score_file import KINDS

LONE_TARGET, SLOW_TARGETS = "its only target", "its slow targets"
"""What a server can be confounded with, besides its pairing."""


@dataclass(frozen=True)
class Judge:
    bound: float
    """The logarithm of a bandwidth that is lower by the practical size."""
    families: int
    """The kinds that are tested, in all views. They share the false discovery rate equally."""

    def q_values(self, effects: Effects, level: Floats | float = 0.0) -> Floats:
        """Benjamini and Hochberg's q-values. No two parts are quite alike, and enough jobs would
        show it, so the hypothesis is that a part is slow by at most half the practical size."""
        p_values = effects.p_below(level + self.bound / 2)
        tested = np.isfinite(p_values)
        if tested.any():
            p_values[tested] = scipy.stats.false_discovery_control(p_values[tested]) * self.families
        return np.minimum(p_values, 1)

    def slow(self, effects: Effects, level: Floats | float = 0.0) -> Flags:
        return (self.q_values(effects, level) < ALPHA) & (effects.value - level < self.bound)

    def normal(self, effects: Effects) -> Flags:
        return (effects.jobs >= MIN_JOBS) & (effects.interval()[0] > self.bound)

    def table(self, blamed_first: Effects, blamed_last: Effects) -> tuple[pd.DataFrame, Effects]:
        """Verdicts and the effects shown: by the second fit, or by both where they differ."""
        differ = np.abs(blamed_first.value - blamed_last.value) > -self.bound / 2
        slow_first, slow_last = self.slow(blamed_first), self.slow(blamed_last)
        slow = slow_last & (slow_first | ~differ)
        normal = self.normal(blamed_last) & (self.normal(blamed_first) | ~differ)
        confounded = differ & (slow_first != slow_last)
        use_first = differ & ((blamed_first.value < blamed_last.value) != slow)
        shown = blamed_first.where(use_first, blamed_last)
        verdict = np.select([slow, confounded, normal], ["slow", "confounded", "normal"], "too_few")
        columns = {
            **shown.columns(),
            "q_value": np.where(use_first, *map(self.q_values, (blamed_first, blamed_last))),
            "verdict": verdict,
            "confounded_with": np.where(confounded, PAIRING, ""),
        }
        return pd.DataFrame(columns), shown


def chance_of_dips(own: Floats, peers: Floats, level: float) -> float:
    """The chance of being nearer to `level` than to the peers as often as the `own` units are, if
    that happens at the rate at which it does to the `peers`, which are sorted."""
    rate = (np.searchsorted(peers, level / 2) + 1) / (len(peers) + 2)
    return float(special.bdtrc((own < level / 2).sum() - 1, len(own), rate))


def _beyond_dips(slow: Flags, fit: Fit, shown: Effects, judge: Judge) -> Flags:
    """Which of the `slow` are so more often than the peers' own dips would make them. An interval
    from a few jobs cannot say: among hundreds of parts, one is busy in five jobs of six."""
    units = fit.cells.groupby(["member", "unit"])["level"].median()
    peers = np.sort(units[~slow[units.index.get_level_values("member")]].to_numpy())
    chances = np.ones(len(slow))
    for member in np.flatnonzero(slow):
        chances[member] = chance_of_dips(units[member].to_numpy(), peers, shown.value[member])
    tested = shown.jobs >= MIN_JOBS
    if tested.any():
        chances[tested] = scipy.stats.false_discovery_control(chances[tested])
    return slow & (chances * judge.families < ALPHA)


def _witnesses(targets: Effects, server: Ints, bound: float) -> Flags:
    """The targets that a server is judged by. A slow server slows all of them, so those that are
    slower than both their peers and the best of their neighbours are left out."""
    judged = pd.Series(np.where(targets.jobs >= MIN_JOBS, targets.value, np.nan))
    best = judged.groupby(server).transform("quantile", 0.75, interpolation="higher")
    return np.asarray(~(judged < np.minimum(best, 0) + bound), bool)


def _fast_servers(targets: Effects, server: Ints, bound: float) -> Floats:
    """For each target, how much faster than the peers most of its server's others are, if by a
    practical amount. A few servers of newer hardware set their own standard."""
    judged = pd.Series(np.where((targets.jobs >= MIN_JOBS) & (server >= 0), targets.value, np.nan))
    groups = judged.groupby(server)
    level = groups.transform("median").where(groups.transform("count") > 2)
    fast = (judged > -2 * bound).groupby(server).transform("mean") > 0.6
    return np.asarray(level.where(fast).fillna(0))


def _settle_servers(servers: pd.DataFrame, targets: Effects, server: Ints, judge: Judge) -> None:
    """Take the blame off servers whose slowness has another explanation."""
    behind = pd.Series(targets.value)[targets.jobs > 0].groupby(server[targets.jobs > 0])
    count, typical = behind.size().reindex(servers.index), behind.median().reindex(servers.index)
    slow = servers["verdict"] == "slow"
    # Where many targets are slow on their own, some server has only those.
    elsewhere = (targets.jobs >= MIN_JOBS) & ~np.isin(server, servers.index[slow])
    share = (targets.value[elsewhere] < judge.bound).mean() if elsewhere.any() else 0.0
    by_chance = (share**count * len(servers) > ALPHA) & (share > 0.1)
    for which, cause in ((by_chance, SLOW_TARGETS), (count < 2, LONE_TARGET)):
        servers.loc[slow & which, ["verdict", "confounded_with"]] = "confounded", cause
    # Among very few servers, one fast target elsewhere can make this one look slow.
    for row in servers.index[slow & (typical > judge.bound / 2)]:
        others = pd.Series(targets.value[server != row]).quantile(0.25, interpolation="lower")
        if typical[row] - others > judge.bound / 2:
            servers.loc[row, ["verdict", "confounded_with"]] = "too_few", ""


def _settle_targets(
    table: pd.DataFrame, targets: Effects, servers: pd.DataFrame, server: Ints, judge: Judge
) -> None:
    """Take the blame off a slow server's targets, unless they are slow even for that server."""
    own = servers.reindex(server).reset_index(drop=True)
    beyond = judge.slow(targets, np.log1p(own["effect"].to_numpy(float)))
    explained = table["verdict"].isin(["slow", "too_few"]) & (table["jobs"] >= MIN_JOBS) & ~beyond
    table.loc[explained & (own["verdict"] == "slow"), "verdict"] = "inherited"


def lasting_verdicts(
    attribution: Attribution, server: Ints, bound: float, views: int
) -> tuple[dict[str, pd.DataFrame], dict[str, Fit], Judge]:
    """By kind, the verdicts for the hours that were seen, and the fits behind them. `beyond_dips`
    says which slow parts are so too often for chance."""
    targets_first = attribution.targets_and_nodes(["target", "node"])
    nodes_first = attribution.targets_and_nodes(["node", "target"])
    standard = _fast_servers(nodes_first["target"].effects, server, bound)
    for fits in (targets_first, nodes_first):
        fit = fits["target"]
        cells = fit.cells.assign(level=fit.cells["level"] - standard[fit.cells["member"]])
        effects = replace(fit.effects, value=fit.effects.value - standard)
        fits["target"] = replace(fit, effects=effects, cells=cells)
    witnesses = _witnesses(targets_first["target"].effects, server, bound)
    servers = attribution.servers([targets_first["node"], nodes_first["node"]], witnesses)
    targets_first["server"], nodes_first["server"] = servers

    kinds = sum(bool((fit.effects.jobs >= MIN_JOBS).any()) for fit in nodes_first.values())
    judge = Judge(bound, views * max(kinds, 1))
    tables, shown, last = {}, {}, {}
    for kind in KINDS:
        first, last[kind] = (targets_first[kind], nodes_first[kind])[:: -1 if kind == "node" else 1]
        tables[kind], shown[kind] = judge.table(first.effects, last[kind].effects)
        slow = (tables[kind]["verdict"] == "slow").to_numpy()
        tables[kind]["beyond_dips"] = _beyond_dips(slow, last[kind], shown[kind], judge)
    _settle_servers(tables["server"], shown["target"], server, judge)
    _settle_targets(tables["target"], shown["target"], tables["server"], server, judge)
    return tables, last, judge
