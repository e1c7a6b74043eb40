"""`results/scores.h5`: every unstriped, unshared pair with its scores."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.publish import replacing
from burstlab.bursts.pairs import read_frame
from burstlab.formats import runfile
from burstlab.formats.plan import APPLICATION
from burstlab.stats.grouping import Ints

FORMAT_VERSION = 1
KINDS = ("target", "server", "node")


@dataclass(frozen=True)
class Scores:
    """The `job`, `target`, `server` and `node` of a pair are row numbers, or -1 if unknown."""

    pairs: pd.DataFrame
    jobs: pd.DataFrame
    """In the order of their start."""
    targets: pd.DataFrame
    servers: pd.DataFrame
    nodes: pd.DataFrame
    views: pd.DataFrame
    """The sets of pairs that are judged apart: by `direction`, and by whether they `loaded` each
    target with many writers. A pair's `view` is a row number, or -1 if it has no peer. The
    view of an adaptive survey has its `loss` and `least_runs`."""
    loads: pd.DataFrame
    """How far each component was loaded in each view."""

    def components(self, kind: str) -> pd.DataFrame:
        return getattr(self, f"{kind}s")

    @property
    def server_of(self) -> Ints:
        """Each target's latest server."""
        return np.asarray(pd.Index(self.servers["name"]).get_indexer(self.targets["server"]))

    def is_adaptive(self, view: int) -> bool:
        return "loss" in self.views and not np.isnan(self.views["loss"][view])

    def compared(self, view: int, *columns: str) -> pd.DataFrame:
        """These columns of a view's pairs. Their peers are those of the same `block`."""
        pairs, own = self.pairs[list(columns)], (self.pairs["view"] == view).to_numpy()
        if own.all():
            return pairs.reset_index(drop=True)
        return pd.DataFrame({name: pairs[name].to_numpy()[own] for name in pairs}, copy=False)


def gets_scores(instances: pd.DataFrame) -> pd.Series:
    """Which instances are scored. An application's rank may be slow for reasons of its own, and
    creating is not writing."""
    plain = ~instances["shared"].astype(bool) & (instances["stripe_count"] <= 1)
    return plain & (instances["role"] != APPLICATION) & (instances["experiment"] != "file_creation")


def scored(instances: pd.DataFrame) -> pd.DataFrame:
    """The instances whose pairs have scores, for a figure's footer."""
    usable = instances["counted"].astype(bool) & ~instances["cached"].astype(bool)
    return instances[usable & gets_scores(instances)]


def in_whole_sweeps(rows: pd.DataFrame) -> pd.Series:
    """Which rows are of a `job` that had nearly every `target`. An adaptive survey's other jobs
    are no fair sample of the targets."""
    return rows.groupby("job")["target"].transform("nunique") >= 0.9 * rows["target"].nunique()


def of_reads(components: pd.DataFrame) -> pd.DataFrame:
    """components.csv with the reads' columns in place of the writes'."""
    reads = components.filter(like="read_")
    return components.assign(**reads.rename(columns=lambda name: name.removeprefix("read_")))


def write_scores(path: Path, scores: Scores) -> None:
    with replacing(path) as draft, runfile.open_hdf5(draft, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, frame in vars(scores).items():
            group = file.create_group(name)
            for column, values in frame.items():
                runfile.put_column(group, column, values.to_numpy(), compressed=False)


def read_scores(path: Path, *pair_columns: str, view: int | None = None) -> Scores:
    """Read the file, with all the columns of `pairs` unless some are named, and with all its rows
    unless one view is."""
    others = (read_frame(path, table.name) for table in fields(Scores)[1:])
    if view is None:
        return Scores(read_frame(path, "pairs", pair_columns or None), *others)
    with runfile.open_hdf5(path) as file:
        own = file["pairs/view"][:] == view
        pairs = {name: file["pairs"][name][:][own] for name in pair_columns or file["pairs"]}
    return Scores(pd.DataFrame(pairs, copy=False), *others)
