"""Each experiment that was repeated over many days, as a history of like against like.

A *cell* is the pairs of one job with one setting. Its level is the median pair's, less what its
nodes and targets always gain or lose, so that one slow part is no regression. Cells of another
setting, or on a set of parts that never meets the rest, are a *strand* of their own. Strands make
one series only where they ran side by side and moved together.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, some_of
from burstlab.bursts.facts import FACTS
from burstlab.bursts.pairs import batches, read_frame
from burstlab.bursts.selection import nominal_counts, striping_as_asked
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table
from burstlab.results.topic import FEWEST_DAYS
from burstlab.stats.intervals import ALPHA
from burstlab.topics.history.daily import EXPERIMENT, facts_by_job
from burstlab.topics.history.levels import Values, find_levels, fit_at
from burstlab.topics.history.store import write_timed

_APART = ["system", "experiment", "direction", "cached"]
_COUNTS = ["writers", "clients", "targets", "burst_bytes"]
_SETTING = [
    *("setting", "shared", "stripe_count", "stripe_bytes", "interface", "direct"),
    *("transfer_bytes", "shared_hosts", *_COUNTS),
]
_DAILY = (EXPERIMENT, "daily_targets")
"""The daily probes are series of their own, and the visits beside them would only repeat those."""
_PARTS = ["node", "target"]
_MOST_PAIRS = 100_000
"""Of one experiment. More would not make a day's median any surer."""
_RIDGE = 0.1
"""In pairs: how strongly a part is taken to be like the others."""
_FEWEST_MEETINGS, _SET_DAYS = 4, 7


def repeated(instances: pd.DataFrame) -> pd.DataFrame:
    """Return the instances that count, of experiments with results on enough days."""
    rows = instances[instances["counted"].astype(bool) & ~instances["experiment"].isin(_DAILY)]
    rows = rows.assign(start=epoch_seconds(rows["start"]), **striping_as_asked(rows))
    rows = rows.assign(day=rows["start"] // DAY_S)
    rows = rows[rows.groupby(_APART)["day"].transform("nunique") >= FEWEST_DAYS]
    counts = rows.groupby(["experiment", "setting"], dropna=False)
    rows = rows.assign(**{name: counts[name].transform(nominal_counts) for name in _COUNTS})
    return rows.assign(kind=rows.groupby(_SETTING, dropna=False).ngroup())


def read_pairs(path: Path, instances: pd.DataFrame) -> pd.DataFrame:
    """Return these instances' pairs, or a sample of them that reaches every instance."""
    total = instances.groupby(_APART)["writers"].transform("sum")
    shares, random, parts = _MOST_PAIRS / total, np.random.default_rng(0), []
    for rows, batch in batches(path, ["instance", *_PARTS, "burst_bytes", "seconds"]):
        batch["instance"] += rows.start
        share = shares.reindex(batch["instance"], fill_value=0).to_numpy()
        is_first = (batch["instance"].diff() != 0) & (share > 0)
        parts.append(batch[(is_first | (random.random(len(batch)) < share))])
    pairs = pd.concat(parts).query("seconds > 0 and burst_bytes > 0").reset_index(drop=True)
    pairs = pairs.join(instances[[*_APART, "job", "day", "start", "kind", "pool"]], on="instance")
    nodes = read_frame(path, "nodes")["name"]
    targets = read_frame(path, "targets", ["name", "pool"])
    return pairs.assign(
        log=np.log(pairs["burst_bytes"] / pairs["seconds"].astype(float)),
        # On a large machine few nodes come twice, and only their names tell gpu12 from cn12.
        family=pairs["node"].map(nodes.map(lambda name: re.sub(r"\d+", "", name))).fillna(""),
        pool=pairs["target"].map(targets["pool"]).fillna(pairs["pool"]).fillna(""),
        target=pairs["target"].map(pd.Series(pd.factorize(targets["name"])[0])).fillna(-1),
    )


def _indicators(values: pd.Series) -> sparse.csr_array:
    """Return a row for each pair and a column for each value. -1 stands for none."""
    codes, distinct = pd.factorize(values)
    places = np.arange(len(codes)), codes
    return sparse.csr_array(((values >= 0).to_numpy(float), places), (len(codes), len(distinct)))


def _part_effects(pairs: pd.DataFrame) -> Values:
    """Fit log bandwidth as cell + node + target, and return each pair's last two terms."""
    cells = _indicators(pairs["cell"])
    parts = sparse.hstack([_indicators(pairs[part]) for part in _PARTS], "csr")
    design = sparse.block_array([[cells, parts], [None, _RIDGE**0.5 * sparse.eye(parts.shape[1])]])
    scale = 1 / np.sqrt(design.power(2).sum(axis=0))
    # A stall says nothing about a part's usual speed.
    within = (pairs["log"] - pairs.groupby("cell")["log"].transform("median")).clip(-1, 1)
    wanted = np.append(within, np.zeros(parts.shape[1]))
    solution = scale * lsqr((design * scale).tocsr(), wanted, iter_lim=300)[0]
    return np.asarray(parts @ solution[cells.shape[1] :])


def _sets(pairs: pd.DataFrame, part: str) -> pd.Series:
    """Number the sets of parts that never share a cell. Those of few days, as a scheduler deals
    them out, count as one."""
    links = _indicators(pairs["cell"]).T @ _indicators(pairs[part])
    links.eliminate_zeros()
    labels = connected_components(sparse.block_array([[None, links], [links.T, None]]))[1]
    sets = pd.Series(labels[pd.factorize(pairs["cell"])[0]], pairs.index)
    return sets.where(pairs["day"].groupby(sets).transform("nunique") >= _SET_DAYS, -1)


def _cells(pairs: pd.DataFrame) -> pd.DataFrame:
    pairs = pairs.assign(cell=pairs.groupby(["job", "day", "kind", "family"]).ngroup())
    strand = pairs.groupby(["kind", "family", *(_sets(pairs, part) for part in _PARTS)]).ngroup()
    groups = pairs.assign(log=pairs["log"] - _part_effects(pairs), strand=strand).groupby("cell")
    firsts = groups[["strand", "job", "day", "instance"]].first()
    return firsts.assign(start=groups["start"].min(), log=groups["log"].median())


def _spread(days: Values, gaps: Values, alpha: float) -> float:
    """Return the share by which the gap between two series has moved, in steps or steadily."""
    fit = find_levels(np.exp(gaps), 3, _SET_DAYS, alpha)
    moved, apart = float(np.ptp(fit.levels)), days - days.mean()
    if len(days) >= FEWEST_DAYS:
        centre = np.median(gaps)
        slope = apart @ (gaps - centre).clip(-2 * fit.cutoff, 2 * fit.cutoff) / (apart @ apart)
        noise = fit_at(gaps - slope * apart, [])
        t_value = abs(slope) * math.sqrt(apart @ apart) / noise.scatter
        if 2 * special.stdtr(noise.dof, -t_value) < alpha:
            moved = max(moved, abs(slope) * np.ptp(days))
    return 1 - math.exp(-moved)


class _Series:
    """Strands, each moved to the level of the first. They are columns of `daily`, by number."""

    def __init__(self, days: Values, daily: Values, first: int) -> None:
        self.days, self.daily = days, daily
        self.offsets: dict[int, float] = {}
        self.sums, self.counts = np.zeros((2, len(days)))
        self._add(first, 0.0)

    def _add(self, strand: int, offset: float) -> None:
        self.offsets[strand] = offset
        self.sums += np.nan_to_num(self.daily[:, strand] - offset)
        self.counts += ~np.isnan(self.daily[:, strand])

    def take(self, strand: int, practical_size: float) -> bool:
        """Add a strand, if it ran between this series' days often enough and moved with it."""
        ran, logs = self.counts > 0, self.daily[:, strand]
        days, means = self.days[ran], self.sums[ran] / self.counts[ran]
        beside = ~np.isnan(logs) & (self.days >= days[0]) & (self.days <= days[-1])
        if len(set(days.searchsorted(self.days[beside]))) < _FEWEST_MEETINGS:
            return False
        gaps = logs[beside] - np.interp(self.days[beside], days, means)
        if _spread(self.days[beside], gaps, ALPHA / self.daily.shape[1]) > practical_size:
            return False
        self._add(strand, float(np.median(gaps)))
        return True


def _joined(cells: pd.DataFrame, practical_size: float) -> Iterator[pd.DataFrame]:
    """Yield each series' cells, at the level of its typical strand."""
    daily = cells.pivot_table("log", "day", "strand", "median")
    counts = daily.count().sort_values(ascending=False, kind="stable")
    left = list(counts.index[counts >= _FEWEST_MEETINGS])
    days, logs = daily.index.to_numpy(), daily.to_numpy()
    while left:
        series, tried = _Series(days, logs, left.pop(0)), 0
        while tried < len(series.offsets):
            tried = len(series.offsets)
            left = [strand for strand in left if not series.take(strand, practical_size)]
        own = cells[cells["strand"].isin(series.offsets)]
        offsets = own["strand"].map(series.offsets)
        if own["day"].nunique() >= _SET_DAYS:
            yield own.assign(log=own["log"] - offsets + offsets.median())


def _name(experiment: str, direction: str, cached: bool, pool: str) -> str:
    return f"{experiment}_{direction}{'_cached' if cached else ''}{f' in {pool}' if pool else ''}"


def repeat_table(
    pairs: pd.DataFrame, instances: pd.DataFrame, practical_size: float
) -> pd.DataFrame:
    """Return a row for each series and job. An experiment's earliest series has its plain name."""
    tables = []
    for (system, experiment, *rest), own in pairs.groupby([*_APART, "pool"]):
        every = sorted(_joined(_cells(own), practical_size), key=lambda cells: cells["day"].min())
        for number, cells in enumerate(every, 1):
            jobs = cells.groupby(["job", "day"]).agg(start=("start", "min"), log=("log", "median"))
            settings = instances.loc[cells["instance"], "setting"].dropna().unique()
            jobs = jobs.reset_index().assign(
                system=system,
                probe=_name(experiment, *rest) + (f" (series {number})" if number > 1 else ""),
                experiment=experiment,
                settings=some_of(list(settings), 3),
            )
            tables.append(jobs.assign(bytes_per_s=np.exp(jobs["log"])))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=[name for name in columns_of("repeats") if name not in FACTS])


def run(pairs: Path, instances: Path, provenance: Path, table: Path, practical_size: float) -> None:
    rows = repeated(read_table(instances))
    if rows.empty:
        return write_timed(table, pd.DataFrame(columns=columns_of("repeats")))
    repeats = repeat_table(read_pairs(pairs, rows), rows, practical_size)
    repeats = repeats.astype({"job": "str"}).join(facts_by_job(read_table(provenance)), on="job")
    write_timed(table, repeats.reindex(columns=columns_of("repeats")))
