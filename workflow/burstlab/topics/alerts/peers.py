"""Each burst against those of its job that should have been as fast."""

import numpy as np
import pandas as pd

from burstlab.stats.grouping import Floats, Ints, numbered, sizes, varies
from burstlab.topics.alerts.bursts import Bursts

_SMALLER = 3
"""Bursts more than this many halvings below a job's largest are mostly latency."""
_PEERS_QUANTILE = 0.7
"""Above the median, since one of two nodes or servers may be the slow one."""


def ranked(values: Floats, group: Ints) -> tuple[Floats, Ints, Ints]:
    """Return the values by group and then by size, and each group's first place and count.

    NaN comes last in a group, and is not counted."""
    every = np.bincount(group)
    counts = np.bincount(group, ~np.isnan(values)).astype(int)
    order = np.argsort(group * 1000.0 + np.where(np.isnan(values), 400, values))
    return values[order], np.cumsum(every) - every, counts


def against_peers(bursts: Bursts) -> pd.DataFrame:
    """Return the bursts that can show a part's fault, by job, with `read` and `relative`: `log`
    less that of the peers, or NaN for a failure. `spans` says that its instance was on parts that
    have nothing in common."""
    rows, settings = bursts.rows, bursts.settings
    placed = (rows["target"] >= 0) | (rows["node"] >= 0)
    rows = rows[settings["plain"].to_numpy(bool)[rows["setting"]] & placed]
    size = pd.Series(settings["size"].to_numpy()[rows["setting"]], rows.index)
    rows = rows[size >= size.groupby(rows["job"]).transform("max") - _SMALLER]
    job, instance, setting, hardware, node, target, server, log = (
        rows[name].to_numpy()
        for name in ("job", "instance", "setting", "hardware", "node", "target", "server", "log")
    )
    load = np.where(target >= 0, sizes(numbered(instance, target)), 1)
    group = numbered(job, setting, hardware, load)
    values, first, counts = ranked(log, group)
    peers = values[first + (_PEERS_QUANTILE * np.maximum(counts - 1, 0)).round().astype(int)]
    # Behind one server, or on one target, the peers share whatever is wrong.
    has_peers = varies(node, group)
    for part in (target, server):
        has_peers = np.where(varies(part, job), varies(part, group), has_peers)
    # If nothing works from some moment on, the parts that came next are not to blame.
    last_good = np.full(len(bursts.jobs), -1)
    np.maximum.at(last_good, job, np.where(np.isnan(log), -1, instance))
    telling = np.where(np.isnan(log), instance <= last_good[job], has_peers)
    read = (settings["direction"] == "read").to_numpy(bool)[setting]
    spans = varies(server, instance) | (varies(target, instance) & (server < 0))
    spans |= varies(node, instance) & (target < 0)
    spans |= varies(target, instance) & ~varies(server, job)
    rows = rows.assign(relative=log - peers[group], read=read, spans=spans)
    return rows[telling].sort_values("job", kind="stable")
