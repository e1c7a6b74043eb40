"""A verdict on every target, server and node, beside its LEB and PEB."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from burstlab.formats.sample import AT_LEAST
from burstlab.results.catalog import columns_of
from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.wording import PAIRING
from burstlab.topics.variation import recovery
from burstlab.topics.variation.attribution import Attribution, Fit
from burstlab.topics.variation.effects import Effects
from burstlab.topics.variation.failures import failures, slow_lately
from burstlab.topics.variation.score_file import KINDS, Scores

SUMMARIES = ("min", "median", "mean", "max")
LONE_TARGET, CROWDING = "its only target", "more pairs than its peers"
"""What a component can be confounded with, besides its pairing."""
PAIR_COLUMNS = ["attempt_row", "job", *KINDS, "status", "block", "bytes_per_s", "leb", "peb"]
_MOST_TIMED_OUT = 0.2


@dataclass(frozen=True)
class _Judge:
    bound: float
    """The logarithm of a bandwidth that is lower by the practical size."""
    families: int
    """The kinds that are tested. They share the false discovery rate equally."""

    def q_values(self, effects: Effects, level: Floats | float = 0.0) -> Floats:
        """Benjamini and Hochberg's q-values. No two parts are quite alike, and enough jobs would
        show it, so the hypothesis is that a part is slow by at most half the practical size."""
        p_values = effects.p_below(level + self.bound / 2)
        tested = np.isfinite(p_values)
        if tested.any():
            p_values[tested] = false_discovery_control(p_values[tested]) * self.families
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
        low, high = shown.interval()
        verdict = np.select([slow, confounded, normal], ["slow", "confounded", "normal"], "too_few")
        columns = {
            "effect": np.expm1(shown.value),
            "effect_low": np.expm1(low),
            "effect_high": np.expm1(np.minimum(high, 20)),
            "q_value": np.where(use_first, *map(self.q_values, (blamed_first, blamed_last))),
            "verdict": verdict,
            "jobs": shown.jobs,
            "confounded_with": np.where(confounded, PAIRING, ""),
        }
        return pd.DataFrame(columns), shown


def _witnesses(targets: Effects, server: Ints, bound: float) -> Flags:
    """The targets that a server is judged by. A slow server slows all of them, so those that are
    slower than both their peers and the best of their neighbours are left out."""
    judged = pd.Series(np.where(targets.jobs >= MIN_JOBS, targets.value, np.nan))
    best = judged.groupby(server).transform("quantile", 0.75, interpolation="higher")
    return np.asarray(~(judged < np.minimum(best, 0) + bound), bool)


def _settle_servers(
    servers: pd.DataFrame, targets: Effects, server: Ints, crowding: Floats, judge: _Judge
) -> None:
    """Take the blame off servers whose slowness has another explanation."""
    behind = pd.Series(targets.value)[targets.jobs > 0].groupby(server[targets.jobs > 0])
    count, typical = behind.size().reindex(servers.index), behind.median().reindex(servers.index)
    slow = servers["verdict"] == "slow"
    relieved = np.log1p(servers["effect_high"]) + np.log(crowding) > judge.bound / 2
    for which, cause in ((relieved & (crowding > 1.05), CROWDING), (count < 2, LONE_TARGET)):
        servers.loc[slow & which, ["verdict", "confounded_with"]] = "confounded", cause
    # Among very few servers, one fast target elsewhere can make this one look slow.
    for row in servers.index[slow & (typical > judge.bound / 2)]:
        others = pd.Series(targets.value[server != row]).quantile(0.25, interpolation="lower")
        if typical[row] - others > judge.bound / 2:
            servers.loc[row, ["verdict", "confounded_with"]] = "too_few", ""


def _settle_targets(
    table: pd.DataFrame, targets: Effects, servers: pd.DataFrame, server: Ints, judge: _Judge
) -> None:
    """Take the blame off a slow server's targets, unless they are slow even for that server."""
    own = servers.reindex(server).reset_index(drop=True)
    beyond = judge.slow(targets, np.log1p(own["effect"].to_numpy(float)))
    explained = table["verdict"].isin(["slow", "too_few"]) & (table["jobs"] >= MIN_JOBS) & ~beyond
    table.loc[explained & (own["verdict"] == "slow"), "verdict"] = "inherited"
    crowded = explained & (table["verdict"] == "slow") & (own["confounded_with"] == CROWDING)
    table.loc[crowded, ["verdict", "confounded_with"]] = "confounded", CROWDING


def _verdicts(scores: Scores, practical_size: float) -> dict[str, tuple[pd.DataFrame, Fit]]:
    attribution, bound = Attribution(scores), math.log(1 - practical_size)
    targets_first = attribution.targets_and_nodes(["target", "node"])
    nodes_first = attribution.targets_and_nodes(["node", "target"])
    server = pd.Index(scores.servers["name"]).get_indexer(scores.targets["server"])
    witnesses = _witnesses(targets_first["target"].effects, server, bound)
    servers, crowding = attribution.servers([targets_first["node"], nodes_first["node"]], witnesses)
    targets_first["server"], nodes_first["server"] = servers

    tested = sum(bool((fit.effects.jobs >= MIN_JOBS).any()) for fit in nodes_first.values())
    judge = _Judge(bound, max(tested, 1))
    tables, shown, last = {}, {}, {}
    for kind in KINDS:
        first, last[kind] = (targets_first[kind], nodes_first[kind])[:: -1 if kind == "node" else 1]
        tables[kind], shown[kind] = judge.table(first.effects, last[kind].effects)
    _settle_servers(tables["server"], shown["target"], server, crowding, judge)
    _settle_targets(tables["target"], shown["target"], tables["server"], server, judge)
    return {kind: (tables[kind], last[kind]) for kind in KINDS}


def _summary(pairs: pd.DataFrame, kind: str, runs: Ints) -> pd.DataFrame:
    member = pairs[kind].to_numpy()
    groups = pairs[["leb", "peb"]].groupby(member)
    table = groups.agg(list(SUMMARIES)).astype(float).round(7)
    table.columns = ["_".join(column) for column in table.columns]
    in_run = grouping.of_group(member, grouping.numbered(member, runs))
    return table.assign(runs=pd.Series(in_run).value_counts(), pairs=groups.size())


def judge_components(scores: Scores, run_of_attempt: Ints, practical_size: float) -> pd.DataFrame:
    """One row for each component that an unstriped, unshared pair was on."""
    pairs, parts = scores.pairs, []
    failed = failures(pairs, {kind: len(scores.components(kind)) for kind in KINDS})
    runs = run_of_attempt[pairs["attempt_row"]]
    for kind, (verdicts, fit) in _verdicts(scores, practical_size).items():
        named = scores.components(kind)
        table = pd.concat([named, verdicts], axis=1).join(_summary(pairs, kind, runs), how="inner")
        table = table.join(failed[kind])
        table = table.join(slow_lately(fit.cells, len(named), practical_size))
        # A burst that timed out may have been any amount slower than its bound.
        bounds = pairs.loc[(pairs["status"] == AT_LEAST) & (pairs["block"] >= 0), kind]
        open_ended = bounds.value_counts().reindex(table.index) > _MOST_TIMED_OUT * table["jobs"]
        unproven = (open_ended | ~table["linked"]) & (table["verdict"] == "normal")
        table.loc[unproven, "verdict"] = "too_few"
        settled = ~table["verdict"].isin(["normal", "too_few"])
        table.loc[settled, ["slow_lately_jobs", "lately_effect"]] = 0, np.nan
        slow = table.index[(table["verdict"] == "slow") & ~open_ended]
        table = table.join(recovery.recoveries(fit, slow, practical_size))
        table["recovered_jobs"] = table["recovered_jobs"].fillna(0).astype(int)
        parts.append(table.sort_values("name").assign(kind=kind))
    return pd.concat(parts, ignore_index=True).reindex(columns=columns_of("components"))
