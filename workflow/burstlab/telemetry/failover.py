"""Failover, as a map of targets to servers shows it."""

import math
from collections import Counter
from collections.abc import Mapping
from statistics import multimode

from burstlab.machine.filesystems.lustre.names import plain_nid, server_names


def overloaded_servers(servers: Mapping[str, str]) -> float:
    """Count the servers with more targets than most. `servers` has each target's name or NID.

    NaN unless there are two: a pair of which one has failed looks like a single server.
    """
    nids = [nid for nid in map(plain_nid, servers.values()) if nid]
    names = server_names(nids, {})
    loads = list(Counter(names[nid] for nid in nids).values())
    if len(loads) < 2:
        return math.nan
    usual = min(multimode(loads))
    return float(sum(load > usual for load in loads))
