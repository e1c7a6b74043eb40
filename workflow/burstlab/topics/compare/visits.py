"""What each target gave in each job and setting, from one side's pairs."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.units import counted
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.pairs import batches, read_frame
from burstlab.bursts.selection import emulated
from burstlab.formats.sample import FAILED, OK

CELL = [*EQUIVALENT, "system", "clients", "emulated", "interface", "direct", "transfer_bytes"]
"""What has to agree before a target's bandwidths are held against each other."""
LEVELS = ["cell", "job", "start", "target", "level", "node"]
_PAIRS = ["node", "target", "layout", "burst_bytes", "seconds", "status"]


@dataclass(frozen=True)
class Visits:
    cells: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CELL))
    levels: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=LEVELS))
    """`cell` is a row of `cells`, and `level` the logarithm of the target's median in that job.
    `node` is the one that wrote all of it, or -1."""
    targets: pd.DataFrame = field(default_factory=pd.DataFrame)
    """By name: the latest `server`, the `class`, and why it is `out`, if it is."""

    def joined(self, other: "Visits") -> "Visits":
        """Return both. Where they describe a target differently, this one stands."""
        if self.levels.empty or other.levels.empty:
            return other if self.levels.empty else self
        first = len(self.cells)
        cells = pd.concat([self.cells, other.cells], ignore_index=True)
        levels = pd.concat([self.levels, other.levels.assign(cell=other.levels["cell"] + first)])
        return Visits(cells, levels, self.targets.combine_first(other.targets))


def _of_instances(pairs: Path, wanted: np.ndarray, name_of: np.ndarray) -> pd.DataFrame:
    """A row for all the bursts that one instance had on one target."""
    parts = []
    for rows, batch in batches(pairs, _PAIRS):
        batch["instance"] += rows.start
        batch = batch[wanted[batch["instance"]] & (batch["target"] >= 0) & (batch["layout"] < 0)]
        status = batch["status"]
        batch = batch.assign(
            target=name_of[batch["target"]], failed=status == FAILED, ok=status == OK
        )
        visits = batch.groupby(["instance", "target"], as_index=False).agg(
            size=("burst_bytes", "sum"),
            seconds=("seconds", "max"),
            failed=("failed", "any"),
            ok=("ok", "all"),
            node=("node", "min"),
            last_node=("node", "max"),
        )
        rate = (visits["size"] / visits["seconds"].astype(float)).mask(visits["failed"])
        visits["level"] = np.log(rate.where(np.isfinite(rate) & (rate > 0)))
        visits["node"] = visits["node"].where(visits["node"] == visits["last_node"], -1)
        parts.append(visits.drop(columns=["size", "seconds", "last_node"]))
    return pd.concat(parts, ignore_index=True)


def _out(pairs: Path, states: pd.DataFrame, visits: pd.DataFrame, names: pd.Index) -> pd.Series:
    """Why a target mostly failed, or was unusable in the latest run."""
    jobs = visits.groupby(["target", "job"])["failed"].any().groupby("target").agg(["sum", "size"])
    failing = jobs[2 * jobs["sum"] > jobs["size"]]
    reasons = {
        names[target]: f"its bursts failed in {failed} of {counted(tried, 'job')}"
        for target, failed, tried in failing.itertuples()
    }
    latest = read_frame(pairs, "attempts", ["start"])["start"].idxmax()
    unusable = read_frame(pairs, "unusable")
    for state in states.iloc[unusable["target"][unusable["attempt_row"] == latest]].itertuples():
        reasons[state.name] = f"it was unusable in the latest run: {state.unusable}"
    return pd.Series(reasons, dtype="str").reindex(names, fill_value="")


def read_visits(pairs: Path, instances: pd.DataFrame, sound: pd.Series) -> Visits:
    """`instances` has a row for each of the file's, and `sound` marks those to use. A failed burst
    costs only its own target's figure."""
    states = read_frame(pairs, "targets")
    name_of, names = pd.factorize(states["name"])
    cached_write = instances["cached"] & (instances["direction"] == "write")
    wanted = sound & ~instances["shared"] & ~cached_write
    visits = _of_instances(pairs, wanted.to_numpy(bool), name_of)
    if visits.empty:
        return Visits()
    interface = instances["interface"].replace("", "posix")
    described = instances.assign(emulated=emulated(instances), interface=interface)[CELL]
    cell = described.groupby(CELL, dropna=False).ngroup()
    job, jobs = pd.factorize(instances["job"])
    visits["cell"], visits["job"] = cell.to_numpy()[visits["instance"]], job[visits["instance"]]
    # A burst that was cut off gives a bound, which tells something only if it is low.
    usual = visits["level"].where(visits["ok"]).groupby([visits["cell"], visits["job"]])
    telling = visits["level"].notna() & (
        visits["ok"] | (visits["level"] < usual.transform("median"))
    )
    levels = visits[telling].groupby(["cell", "job", "target"], as_index=False)
    levels = levels.agg(level=("level", "median"), node=("node", "min"), last=("node", "max"))
    levels = levels.assign(
        node=levels["node"].where(levels["node"] == levels["last"], -1),
        start=instances["start"].groupby(job).min().to_numpy()[levels["job"]],
        job=pd.Categorical.from_codes(levels["job"], jobs),
        target=pd.Categorical.from_codes(levels["target"], names),
    )
    latest = states[["name", "server", "pool", "tier"]].replace("", None).groupby("name").last()
    latest = latest.astype("str").fillna("")
    kind = (latest["pool"] + " " + latest["tier"]).str.strip()
    targets = {"server": latest["server"], "class": kind, "out": _out(pairs, states, visits, names)}
    return Visits(described.groupby(cell).first(), levels[LEVELS], pd.DataFrame(targets))
