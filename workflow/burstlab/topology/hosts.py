"""Host names and host lists."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

MOST_HOSTS = 1_000_000
XNAME = re.compile(r"x(\d+)c(\d+)[sr]\d+b\d+n\d+")
"""Of HPE Cray EX: cabinet, chassis, slot, board and node."""


def host_key(name: str) -> str:
    """Without the domain, and an xname without its interface."""
    if xname := XNAME.match(name := name.strip().lower()):
        return xname[0]
    return name if re.fullmatch(r"[\d.]+", name) else name.partition(".")[0]


def one_name_each(names: Iterable[str]) -> dict[str, str]:
    """For each spelling of a host, the shortest that occurs. Equal names in different domains are
    different hosts, unless they are xnames."""
    spellings = defaultdict(list)
    for name in names:
        spellings[host_key(name)].append(name)
    chosen: dict[str, str] = {}
    for key, found in spellings.items():
        domains = {name.partition(".")[2].lower() for name in found} - {""}
        same = len(domains) < 2 or XNAME.fullmatch(key)
        chosen |= {name: min(found, key=len) if same else name for name in found}
    return chosen


def expand(host_list: str) -> list[str]:
    """`n[01-03],gpu1` as its names. Raises ValueError."""
    for part in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", host_list):
        counts = [
            1 + sum(int(last) - int(first) for first, last in re.findall(r"(\d+)-(\d+)", brackets))
            for brackets in re.findall(r"\[([^\]]*)\]", part)
        ]
        if math.prod(counts) > MOST_HOSTS:
            raise ValueError(f"{part[:80]!r} names more than {MOST_HOSTS:,} hosts")
    try:
        return list(NodeSet(host_list, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f"{host_list[:80]!r} is not a host list ({error})") from None
