"""How far each component was loaded, and whether that was as far as it can go.

A part that is held below its limit by something else looks like its peers, however slow it is.
A visit is all the bursts that one instance had on one component.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints, numbered
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.variation.blocks import Columns, rows_where
from burstlab.topics.variation.score_file import KINDS

LOAD_COLUMNS = {
    **{"view": "i1", "kind": "str", "member": "i4", "tested_bytes_per_s": float},
    **{"headroom": float, "held_by": "str", "crowding_cost": float},
}
"""`headroom` is how many times as much the parts of its class took in some other setting."""
CACHE, SHARED_LIMIT, CROWD, WRITERS, IDLE = "cache", "shared limit", "crowd", "writers", "idle"
"""What a part can be `held_by`."""
_MOST_ROWS = 1_000_000
_FEWEST_FOR_SHAPE, _CUT_OFF_TAIL = 8, 0.6
_NEARLY_LINEAR = 0.8


def _sample(pairs: Columns, rows: Ints) -> Flags:
    """Which of the rows to look at: whole jobs, and in a large study only some."""
    return np.asarray(pairs["job"][rows] % (len(rows) // _MOST_ROWS + 1) == 0)


def _visits(pairs: Columns, rows: Ints, kind: str, **further: Floats | Ints) -> pd.DataFrame:
    """A visit's rate is its slowest burst's, times its bursts, since they all move as much."""
    names = "instance", "job", "equivalent", "bytes_per_s"
    bursts = pd.DataFrame({name: pairs[name][rows] for name in names} | further)
    bursts = bursts.assign(member=pairs[kind][rows], writers=pairs["on_target"][rows])
    bursts = bursts[bursts["member"] >= 0]
    visit = numbered(bursts["instance"].to_numpy(), bursts["member"].to_numpy())
    visits = pd.DataFrame(
        {name: grouping.of_group(bursts[name].to_numpy(), visit) for name in bursts}
    )
    groups = bursts.groupby(visit)
    rate = groups["bytes_per_s"].min().astype(float) * groups.size()
    targets = (1 / bursts["writers"]).groupby(visit).sum()
    return visits.assign(log=np.log(rate), bursts=groups.size(), targets=targets)


def _gains(own: pd.DataFrame, every: pd.DataFrame, of_class: Ints) -> pd.DataFrame:
    """For each class and setting, the log of what a part took there over what it took in `own`."""
    usual = own.groupby("member")["log"].median()
    of_job = (own["log"] - own["member"].map(usual)).groupby(own["job"]).median()
    gain = every["log"] - every["member"].map(usual) - every["job"].map(of_job).fillna(0)
    every = every.assign(gain=gain, of_class=of_class[every["member"]]).dropna(subset="gain")
    by_job = every.groupby(["of_class", "equivalent", "bursts", "job"])["gain"].median()
    settings = by_job.groupby(["of_class", "equivalent", "bursts"]).agg(["median", "size"])
    return settings[settings["size"] >= min(MIN_JOBS, own["job"].nunique())].reset_index()


def _still_scaling(gains: pd.DataFrame, bursts: float) -> bool:
    """Whether the last step up in writers raised a target's rate nearly in proportion."""
    lighter = gains[gains["bursts"] < bursts]
    step = lighter[lighter["bursts"] == lighter["bursts"].max()]
    return bool(len(step)) and bool(
        np.exp(-step["median"].max()) > _NEARLY_LINEAR * bursts / step["bursts"].iloc[0]
    )


def _share_one_limit(visits: pd.DataFrame) -> bool:
    """Whether a block's pairs draw on one full link. Those that are left then take up what the
    early ones free, so the last few end together, where independent pairs would trail off."""
    times = visits.groupby("block")["log"].transform("median") - visits["log"]
    times -= times.groupby(visits["member"]).transform("median")
    wide = times[visits.groupby("block")["log"].transform("size") >= _FEWEST_FOR_SHAPE]
    groups = wide.groupby([visits["block"], visits["instance"]])
    early, middle, late = (groups.quantile(share) for share in (0.05, 0.5, 0.95))
    tails = ((late - middle) / (middle - early)).dropna()
    return len(tails) >= MIN_JOBS and tails.median() < _CUT_OFF_TAIL and tails.quantile(0.8) < 1


def loads_in(
    pairs: Columns,
    rows: Ints,
    block: Ints,
    crowding_costs: Floats,
    of_direction: Flags,
    class_of: Mapping[str, Ints],
) -> pd.DataFrame:
    """A row for each component of a view. `rows` are its pairs, and `of_direction` marks all the
    pairs that could tell what a part can take."""
    seen, others = _sample(pairs, rows), rows_where(of_direction)
    others, tables, shared = others[_sample(pairs, others)], [], False
    for kind in KINDS:
        own = _visits(pairs, rows[seen], kind, block=block[seen], cost=crowding_costs[seen])
        if own.empty:
            continue
        gains = _gains(own, _visits(pairs, others, kind), class_of[kind])
        groups = own.groupby("member")
        crowded = own["cost"].notna().groupby(own["member"]).mean() > 0.5
        table = pd.DataFrame({"tested_bytes_per_s": np.exp(groups["log"].median())})
        classes = pd.Series(class_of[kind][table.index], table.index)
        table["headroom"] = np.exp(classes.map(gains.groupby("of_class")["median"].max()))
        table["crowding_cost"] = groups["cost"].median()
        held_by = pd.Series("", table.index)
        if kind == "target":
            shared, bursts = _share_one_limit(own), own["bursts"].median()
            scaling = [name for name, of in gains.groupby("of_class") if _still_scaling(of, bursts)]
            held_by = held_by.mask(classes.isin(scaling), WRITERS).mask(crowded, CROWD)
        elif kind == "server":
            behind = pd.Series(pairs["target"][rows[seen]]).groupby(pairs["server"][rows[seen]])
            idle = groups["targets"].median() < 0.75 * behind.nunique().reindex(table.index)
            held_by = held_by.mask(idle, IDLE)
        if shared or pairs["cached"][rows[0]]:
            held_by[:] = CACHE if pairs["cached"][rows[0]] else SHARED_LIMIT
        tables.append(table.assign(kind=kind, held_by=held_by).reset_index())
    return pd.concat(tables)
