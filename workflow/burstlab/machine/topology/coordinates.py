"""Topologies given node by node: Cray's `xtdb2proc` and xnames, and a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError, as_user_error
from burstlab.base.textfiles.header import TOTAL
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.textfiles.text import check_names
from burstlab.machine.topology.hosts import XNAME, check_total, expand, host_key
from burstlab.machine.topology.networks import MOST_SWITCHES, Dragonfly, Grid, Network, Tree

XTDB_MARK = re.compile(r"^(?!#).*\bx_coord=", re.MULTILINE)
_XTDB_KEYS = ("processor_id", "x_coord", "y_coord", "z_coord")
_AXES = ("x", "y", "z", "u", "v", "w")
MOST_ROUTES = 10_000_000
_ALIASES = {
    **dict.fromkeys(("host", "hostname", "nodes", "node_name"), "node"),
    **{f"{axis}_coord": axis for axis in _AXES},
    "routers": "router",
}
_NODES_ON_GEMINI = 2

Positions = dict[str, tuple[float, ...]]


def _network(path: Path, positions: Positions, shape: str, size: Sequence[int]) -> Network:
    if shape == "dragonfly":
        return Dragonfly(positions)
    if shape != "torus":
        return Grid(positions)
    spans = [float(span) + 1 for span in np.ptp(list(positions.values()), axis=0)]
    if size and (len(size) != len(spans) or any(np.less(size, spans))):
        extent = " by ".join(f"{span:g}" for span in spans)
        raise UserError(f"the nodes of {path} span {extent}; correct `analysis.topology.size`")
    return Grid(positions, list(size) or spans)


def from_xtdb2proc(path: Path, text: str, shape: str, size: Sequence[int]) -> Network:
    positions: Positions = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            fields = dict(re.findall(r"(\w+)=([^,\s]*)", line))
            values = [fields.get(key, "") for key in _XTDB_KEYS]
            if "null" in values[1:]:  # A slot with no router of its own.
                continue
            if not all(value.isdecimal() for value in values):
                raise UserError(f"{path}, line {number}: it lacks a processor_id or a coordinate")
            positions[f"nid{int(values[0]):05d}"] = tuple(map(float, values[1:]))
    if not positions:
        raise UserError(f"{path} gives the coordinates of no node")
    if shape == "auto":
        # On Aries, with four nodes to a router, the coordinates are group, chassis and slot.
        on_one = max(Counter(positions.values()).values())
        shape = "torus" if on_one <= _NODES_ON_GEMINI else "dragonfly"
    return _network(path, positions, shape, size)


def from_xnames(hosts: Iterable[str]) -> Network | None:
    """Return a dragonfly with a group for each cabinet, and a switch for each chassis."""
    matches = filter(None, (XNAME.fullmatch(host_key(host)) for host in hosts))
    positions: Positions = {match[0]: (float(match[1]), float(match[2])) for match in matches}
    return Dragonfly(positions) if positions else None


def _columns(table: Table) -> pd.DataFrame:
    """Each row's position, from coordinates or else from the names of its group and switch."""
    columns = pd.DataFrame(index=table.cells.index)
    for axis in (axes := [axis for axis in _AXES if axis in table]):
        columns[axis] = table.numbers(axis)
        table.refuse(columns[axis].isna() & ~table.empty(axis), axis, "write a number")
    for name in ("group", "switch"):
        if name in table and not axes:
            numbers, _ = pd.factorize(table.text(name).str.lower())
            columns[name] = np.where(table.empty(name), np.nan, numbers)
    for name in columns:
        table.refuse(columns[name].isna() & columns.notna().any(axis=1), name, "fill it in")
    return columns


def from_table(
    path: Path, text: str, shape: str, size: Sequence[int]
) -> tuple[Network | None, dict[str, set[str]]]:
    """The network, and each node's routers. Either may be missing."""
    table = parse_table(path, text, ["node"], _ALIASES)
    table.refuse(table.empty("node"), "node", "every row needs one")
    table.refuse(table.matches("node", TOTAL), "node", "remove that row of totals")
    check_total(
        (f"{path}, line {line}", host_list)
        for column in ("node", "router")
        for line, host_list in table.text(column, most=None).items()
        if "[" in host_list
    )
    columns, routes = _columns(table), 0
    positions: Positions = {}
    routers: dict[str, set[str]] = defaultdict(set)
    node_lists, router_lists = table.text("node", None), table.text("router", None).str.lower()
    rows = zip(node_lists.items(), columns.to_numpy().tolist(), router_lists, strict=True)
    for (line, nodes), position, names in rows:
        where = f"{path}, line {line}"
        with as_user_error(where):
            hosts = list(map(host_key, expand(nodes) if re.search(r"[\[,]", nodes) else [nodes]))
            its_routers: set[str] = set()
            for part in re.findall(r"(?:[^;,\s\[]|\[[^\]]*\])+", names):
                its_routers.update(expand(part) if "[" in part else [part])
        check_names(where, [*hosts, *its_routers])
        if (routes := routes + len(hosts) * len(its_routers)) > MOST_ROUTES:
            problem = f"there are over {MOST_ROUTES:,} pairs of a node and a router"
            raise UserError(f"{where}: {problem}; correct the ranges")
        is_placed = position and not np.isnan(position[0])
        for host in hosts:
            if is_placed and positions.setdefault(host, tuple(position)) != tuple(position):
                raise UserError(f"{where}: {host} has another position above; keep one")
            if its_routers := its_routers - {"na", "nan", "-"}:
                routers[host].update(its_routers)
    if not positions and not routers:
        needed = "the columns x, y and z, or group, switch or router"
        raise UserError(f"{path} places no node; beside `node` it needs {needed}")
    network: Network | None = None
    if list(columns) == ["switch"] and positions:
        if (switches := int(columns["switch"].max()) + 1) > MOST_SWITCHES:
            raise UserError(f"{path} names over {MOST_SWITCHES:,} switches; check that column")
        network = Tree(positions, switches, [])
    elif positions:
        network = _network(path, positions, "dragonfly" if "group" in columns else shape, size)
    return network, dict(routers)
