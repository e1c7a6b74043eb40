"""Each target and server in B against itself in A, less what its peers did meanwhile.

Within a job, a target is held against the other targets, which takes out the load that they share
and any change to the whole. What is left is a difference of differences, with jobs as its samples.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from burstlab.stats.grouping import SD_PER_MAD
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.spells import occasions_of
from burstlab.topics.compare.comparison import LOAD
from burstlab.topics.compare.time_confounding import LEAST_MEMORY_S, separation
from burstlab.topics.compare.visits import CELL, Visits

COLUMNS = [
    *("kind", "name", "server", "direction", "verdict", "relative", "relative_low"),
    *("relative_high", "alone_low", "alone_high", "ratio", "peers_ratio", "bytes_per_s_a"),
    *("bytes_per_s_b", "jobs_a", "jobs_b", "class", "experiment", "setting", "cached", "reason"),
]
VERDICTS = ("lost", "slower", "behind", "faster", "ahead", "same", "unknown")
ONE_NODE = "one node wrote all of it, and may be what changed"
MANY_TESTS = "it fell, but among so many one may by chance"
_FEWEST_PEERS, _MANY_PEERS, _MOST_INFLATION = 3, 20, 2
_IN_TURNS = 0.25
"""The sides took turns if at most this much of a step in load could pass for a change."""


def _chosen_cells(a: Visits, b: Visits) -> Iterator[tuple[pd.Series, str, list[pd.DataFrame]]]:
    """For each class of targets and direction, one setting and both sides' levels in it.

    A slow target hides under a light load, so settings are not mixed. Of those that cover about the
    most targets and jobs, this takes the one in which a target gave the most.
    """
    cells = a.cells.reset_index(names="a").merge(b.cells.reset_index(names="b"), on=CELL)
    sides = []
    for name, side in (("a", a), ("b", b)):
        like = pd.Series(cells.index, cells[name])
        rows = side.levels[side.levels["cell"].isin(like.index)]
        sides.append(rows.assign(cell=rows["cell"].map(like), target=rows["target"].astype("str")))
    seen = [rows.groupby(["cell", "target"])["level"].agg(["size", "mean"]) for rows in sides]
    both = seen[0].join(seen[1].add_suffix("_b"), how="inner").reset_index()
    both["jobs"] = both[["size", "size_b"]].min(axis=1).clip(upper=MIN_JOBS)
    both["class"] = both["target"].map(b.targets["class"])
    both = both.join(cells[["system", "direction", "cached"]], on="cell")
    for (_, _, kind), rows in both.groupby(["system", "direction", "class"]):
        options = rows.groupby("cell").agg(
            jobs=("jobs", "sum"), level=("mean", "median"), cached=("cached", "first")
        )
        options = options[options["jobs"] >= 0.9 * options["jobs"].max()]
        cell = options.sort_values(["cached", "level"], ascending=[True, False]).index[0]
        common = rows.loc[rows["cell"] == cell, "target"]
        own = [side[(side["cell"] == cell) & side["target"].isin(common)] for side in sides]
        yield cells.loc[cell], kind, own


def _against_peers(levels: pd.DataFrame) -> pd.DataFrame:
    """Take out each job's own level, by median polish, since jobs may meet different targets."""
    levels = levels[levels.count(axis=1) >= min(_FEWEST_PEERS, levels.shape[1])]
    of_job = levels.median(axis=1)
    for _ in range(2):
        of_job = (levels - levels.sub(of_job, axis=0).mean()).median(axis=1)
    return levels.sub(of_job, axis=0)


def _difference(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """Welch's difference for each column, from a row for each sample."""
    counts = [side.count() for side in (a, b)]
    # Among many targets, some agree with themselves by luck. None counts as steadier than is usual.
    scatters = (side.var().clip(lower=side.var().median()).clip(lower=1e-12) for side in (a, b))
    variances = [scatter / count for scatter, count in zip(scatters, counts, strict=True)]
    spread = sum(part**2 / (count - 1) for part, count in zip(variances, counts, strict=True))
    variance = variances[0] + variances[1]
    table = pd.DataFrame({"step": b.mean() - a.mean(), "error": np.sqrt(variance)})
    return table.assign(dof=variance**2 / spread, samples=np.minimum(*counts))


def _inflated(table: pd.DataFrame) -> pd.DataFrame:
    """Widen the errors if most parts moved more than theirs explain, as under load of many days."""
    usual = (table["step"].abs() / table["error"]).dropna()
    if len(usual) < _MANY_PEERS:
        return table
    return table.assign(
        error=table["error"] * np.clip(SD_PER_MAD * usual.median(), 1, _MOST_INFLATION)
    )


def _estimates(sides: list[pd.DataFrame], in_turns: bool) -> pd.DataFrame:
    """`sides` have a row for each job, by its start, and a column for each part."""
    table = _inflated(_difference(*sides))
    if in_turns:
        return table.assign(spread=True)
    # Another user can keep one target busy for hours, so jobs that close are one sample.
    apart = (side.groupby(occasions_of(side.index.to_numpy(), LEAST_MEMORY_S)) for side in sides)
    over_days = _inflated(_difference(*(side.mean() for side in apart)))
    spread = over_days["samples"] >= MIN_JOBS
    return over_days.where(spread, table, axis=0).assign(spread=spread)


def _by_one_node(rows: pd.DataFrame) -> pd.Series:
    nodes = rows.groupby("target")["node"].agg(["min", "max"])
    return (nodes["min"] == nodes["max"]) & (nodes["min"] >= 0) & (rows["node"].nunique() > 1)


def _parts(sides: list[pd.DataFrame], server: pd.Series, may_take_turns: bool) -> pd.DataFrame:
    """The targets of one class in one setting, and their servers."""
    levels = [
        rows.pivot_table("level", ["start", "job"], "target", observed=True).droplevel("job")
        for rows in sides
    ]
    starts = (side.index.to_numpy() for side in levels)
    in_turns = may_take_turns and separation(*starts) <= _IN_TURNS
    before, after = map(_against_peers, levels)
    after -= (after.mean() - before.mean()).median()
    # A server's level must not depend on which of its targets a job met.
    usual = (before.mean() + after.mean()) / 2
    before, after = before - usual, after - usual
    own = pd.DataFrame({"a": levels[0].mean(), "b": levels[1].mean()})
    whole = (own["b"] - own["a"]).median()
    server = server.reindex(own.index)
    table = _estimates([before, after], in_turns).join(own)
    table = table.assign(kind="target", server=server, jobs_a=before.count(), jobs_b=after.count())
    table["one_node"] = _by_one_node(sides[0]) | _by_one_node(sides[1])
    tables = [table.assign(peers=len(table))]
    server = server[(server != "") & server.duplicated(keep=False)]
    if server.nunique() >= _FEWEST_PEERS:
        before, after = (side[server.index].T.groupby(server).mean().T for side in (before, after))
        groups = table.loc[server.index].groupby("server")
        servers = _estimates([before, after], in_turns).join(groups[["a", "b"]].mean())
        servers = servers.assign(jobs_a=before.count(), jobs_b=after.count(), peers=len(servers))
        tables.append(servers.assign(kind="server", server="", one_node=groups["one_node"].all()))
    return pd.concat(tables).reset_index(names="name").assign(peers_ratio=math.exp(whole))


def _judged(table: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Add intervals and verdicts. Calling a part changed allows for their number; ruling a change
    out needs no such allowance."""
    tests = 2 * max(table["error"].count(), 1)
    for name, chance in (("relative", ALPHA / tests), ("alone", ALPHA)):
        half_width = special.stdtrit(table["dof"], 1 - chance / 2) * table["error"]
        for end, sign in (("low", -1), ("high", 1)):
            table[f"{name}_{end}"] = np.exp((table["step"] + sign * half_width).clip(-99, 99))
    relative, ratio = np.exp(table["step"]), np.exp(table["b"] - table["a"])
    fell = (table["relative_high"] < 1) & (relative <= 1 - practical_size)
    rose = (table["relative_low"] > 1) & (relative >= 1 + practical_size)
    stayed = (table["alone_low"] > 1 - practical_size) & (table["alone_high"] < 1 + practical_size)
    doubts = {
        f"under {_FEWEST_PEERS} targets of its class": table["peers"] < _FEWEST_PEERS,
        f"under {MIN_JOBS} jobs": table[["jobs_a", "jobs_b"]].min(axis=1) < MIN_JOBS,
        LOAD: (fell | rose) & ~table["spread"].astype(bool),
        ONE_NODE: (fell | rose) & table["one_node"].astype(bool),
        "its reads may have come from a cache": stayed & table["cached"].astype(bool),
        MANY_TESTS: ~fell & (table["alone_high"] < 1 - practical_size),
        "needs more runs": ~(fell | rose | stayed),
    }
    reason = np.select(list(doubts.values()), list(doubts), "")
    # Where most targets changed, it is the others that stand out.
    verdicts = {
        "unknown": reason != "",
        "slower": fell & (ratio <= 1 - practical_size / 2),
        "behind": fell,
        "faster": rose & (ratio >= 1 + practical_size / 2),
        "ahead": rose,
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "same")
    rates = {f"bytes_per_s_{side}": np.exp(table[side]) for side in "ab"}
    return table.assign(relative=relative, ratio=ratio, verdict=verdict, reason=reason, **rates)


def _not_compared(a: Visits, b: Visits, compared: set[str]) -> Iterator[dict[str, str]]:
    seen_a, seen_b = (set(side.levels["target"].unique()) for side in (a, b))
    for name in sorted(seen_a | seen_b):
        out_a, out_b = (side.targets["out"].get(name, "") for side in (a, b))
        server = b.targets["server"].get(name) or a.targets["server"].get(name, "")
        row = {"kind": "target", "name": name, "server": server, "verdict": "unknown"}
        if name in seen_a and out_b and not out_a:
            yield row | {"verdict": "lost", "reason": out_b}
        elif name not in seen_a or name not in seen_b:
            yield row | {"reason": f"only in {'A' if name in seen_a else 'B'}"}
        elif name not in compared:
            yield row | {"reason": "not measured on both sides in the setting that was compared"}


def compare_targets(
    a: Visits, b: Visits, practical_size: float, may_take_turns: bool
) -> pd.DataFrame:
    """Return `COLUMNS`, the worst first. Two file systems have no targets in common, whatever
    those are called."""
    if set(a.cells["system"]).isdisjoint(b.cells["system"]):
        return pd.DataFrame(columns=COLUMNS)
    described = ["experiment", "setting", "direction", "cached"]
    parts = [
        _parts(sides, b.targets["server"], may_take_turns).assign(
            **cell[described], **{"class": kind}
        )
        for cell, kind, sides in _chosen_cells(a, b)
    ]
    rows = []
    if parts:
        rows = _judged(pd.concat(parts, ignore_index=True), practical_size).to_dict("records")
    compared = {row["name"] for row in rows if row["kind"] == "target"}
    table = pd.DataFrame([*rows, *_not_compared(a, b, compared)], columns=COLUMNS)
    order = table.assign(verdict=table["verdict"].map(VERDICTS.index))
    table = table.loc[order.sort_values(["verdict", "kind", "relative", "name"]).index]
    return table.reset_index(drop=True).astype({"jobs_a": "Int64", "jobs_b": "Int64"})


def leads(targets: pd.DataFrame) -> pd.DataFrame:
    """The parts that seem to have fallen, where chance, load or a node is not ruled out."""
    return targets[targets["reason"].isin([LOAD, ONE_NODE, MANY_TESTS]) & (targets["relative"] < 1)]
