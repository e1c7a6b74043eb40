"""Host names and host lists."""

import contextlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS

MOST_HOSTS = 1_000_000
XNAME = re.compile(r"x(\d+)c(\d+)[sr]\d+b\d+n\d+")
"""Of HPE Cray EX: cabinet, chassis, slot, board and node."""


def host_key(name: str) -> str:
    """Return the name without its domain, or an xname without its interface."""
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
    for key, same_key in spellings.items():
        domains = {name.partition(".")[2].lower() for name in same_key} - {""}
        same = len(domains) < 2 or XNAME.fullmatch(key)
        chosen |= {name: min(same_key, key=len) if same else name for name in same_key}
    return chosen


def _in_brackets(ranges: str) -> int:
    spans = re.findall(r"(\d+)(?:-(\d+))?(?:/(\d+))?", ranges)
    widths = ((abs(int(last or first) - int(first)), int(step or 1)) for first, last, step in spans)
    return sum(width // max(step, 1) + 1 for width, step in widths)


def _count(host_list: str) -> int:
    """Count its hosts without expanding the list."""
    parts = re.findall(r"(?:[^,!&^\[]|\[[^\]]*\])+", host_list)
    return sum(math.prod(map(_in_brackets, re.findall(r"\[([^\]]*)\]", part))) for part in parts)


def _longest_name(host_list: str) -> int:
    """Count its characters without expanding the list."""
    widest = re.sub(r"\[[^\]]*\]", lambda span: max(re.split(r"\D", span[0]), key=len), host_list)
    return max(map(len, re.split(r"[,!&^]", widest)))


def expand(host_list: str) -> list[str]:
    """Return the names in such as `n[01-03],gpu1`, or raise ValueError."""
    if _count(host_list) > MOST_HOSTS:
        raise ValueError(f"{host_list[:80]!r} names more than {MOST_HOSTS:,} hosts")
    if _longest_name(host_list) > MOST_NAME_CHARACTERS:
        fix = f"shorten it to {MOST_NAME_CHARACTERS} characters"
        raise ValueError(f"a name in {host_list[:80]!r} is too long; {fix}")
    try:
        return list(NodeSet(host_list, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f"{host_list[:80]!r} is not a host list ({error})") from None


def fold(names: Sequence[str]) -> str:
    """Return a host list such as `n[01-03]`, or the names with commas if they are no hosts'."""
    try:
        return str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return ",".join(names)


def check_total(host_lists: Iterable[tuple[str, str]]) -> None:
    """Refuse too many hosts before any list is expanded. Each list comes after its place."""
    total = 0
    for where, host_list in host_lists:
        with contextlib.suppress(ValueError):  # Expanding it names that problem.
            total += _count(host_list)
        if total > MOST_HOSTS:
            problem = f"with {host_list[:80]!r}, the file names more than {MOST_HOSTS:,} hosts"
            raise UserError(f"{where}: {problem}; correct the ranges")
