"""Turning the rows of one job's part in a run into a run file."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.formats import runfile
from burstlab.formats.plan import RunKey

Columns = Mapping[str, NDArray[Any]]


def run_name(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdecimal() and text == str(int(text)) else text


class _Targets:
    """A target has a row for each server or pool that it is given with."""

    def __init__(self, rows: Columns) -> None:
        self.layouts: dict[tuple[int, ...], int] = {}
        places = list(
            zip(*(rows[it] for it in ("target", "server", "pool", "device")), strict=True)
        )
        distinct = dict.fromkeys(places)
        plain = [place for place in distinct if place[0] and ";" not in place[0]]
        self.rows: dict[tuple[str, ...], int] = {place: row for row, place in enumerate(plain)}
        self._by_name = {place[0]: row for place, row in self.rows.items()}
        stripes = {place: self._stripes(place) for place in distinct}
        self.of_pair = [stripes[place] for place in places]
        self.server = [place[1] for place in self.rows]

    def _stripes(self, place: tuple[str, ...]) -> tuple[int, ...]:
        if place in self.rows or not place[0]:
            return (self.rows[place],) if place[0] else ()
        names, servers, _, devices = (text.split(";") for text in place)
        servers, devices = (
            it if len(it) == len(names) else [""] * len(names) for it in (servers, devices)
        )
        for name, server, device in zip(names, servers, devices, strict=True):
            if name not in self._by_name:
                row = self.rows.setdefault((name, server, "", device), len(self.rows))
                self._by_name[name] = row
        stripes = tuple(self._by_name[name] for name in names)
        self.layouts.setdefault(stripes, len(self.layouts))
        return stripes

    def tables(self) -> dict[str, runfile.Table]:
        described = dict(
            zip(("name", "server", "pool", "device"), zip(*self.rows, strict=True), strict=False)
        )
        stripes = [(layout, row) for rows, layout in self.layouts.items() for row in rows]
        return {
            "targets": runfile.table_from_columns(
                "targets", len(self.rows), **described, fullness=np.nan
            ),
            "layouts": runfile.table_from_columns(
                "layouts", 0, layout=[it[0] for it in stripes], target=[it[1] for it in stripes]
            ),
        }


def _spread(
    targets: _Targets, clients: list[int], bounds: list[int]
) -> tuple[dict[str, list[int]], list[int]]:
    """How each instance lies on targets and servers, and on how many each pair's client."""
    columns = defaultdict(list)
    client_targets = []
    for first, end in pairwise(bounds):
        used: dict[int, set[int]] = {}
        for client, stripes in zip(clients[first:end], targets.of_pair[first:end], strict=True):
            used.setdefault(client, set()).update(stripes)
        client_targets += [len(used[client]) for client in clients[first:end]]
        servers = [targets.server[row] for row in set().union(*used.values())]
        for name, count in runfile.spread_over(servers).items():
            columns[name].append(count)
    return columns, client_targets


def build_run(
    rows: Columns, key: RunKey, system: str, provenance: dict[str, Any]
) -> runfile.RunFile:
    """`rows` are from `join_rows`, in its order."""
    _, first, instance = np.unique(rows["instance"], return_index=True, return_inverse=True)
    targets = _Targets(rows)
    node, nodes = pd.factorize(np.where(rows["node"] == "", None, rows["node"]))  # type: ignore[call-overload]
    spread, client_targets = _spread(targets, rows["client"].tolist(), [*first, len(instance)])
    described = {name: rows[name][first] for name in runfile.COLUMNS["instances"] if name in rows}
    described["stripe_count"] = np.maximum.reduceat(rows["stripe_count"], first)
    measured = {name: rows[name] for name in runfile.COLUMNS["pairs"] if name in rows}
    measured |= {
        "instance": instance,
        "node": node,
        "target": np.array([it[0] if len(it) == 1 else runfile.NONE for it in targets.of_pair]),
        "layout": np.array([targets.layouts.get(it, runfile.NONE) for it in targets.of_pair]),
        "client_targets": np.array(client_targets),
    }
    tables = {
        "nodes": {"name": np.array(nodes, str)},
        "instances": runfile.table_from_columns("instances", len(first), **described, **spread),
        "pairs": runfile.table_from_columns("pairs", len(instance), **measured),
        **targets.tables(),
    }
    hosts, clients = (len(set(rows[it].tolist()) - {-1}) for it in ("host", "client"))
    if not hosts:  # IOR says how many nodes there were, but not which.
        hosts = clients = int(np.nan_to_num(rows["nodes"]).max()) or clients
    header = runfile.Header(
        key=key,
        job=rows["job"][0],
        system=system,
        backend=rows["backend"][0],
        complete=True,
        planned_instances=len(first),
        clients=clients,
        hosts=hosts,
    )
    return runfile.RunFile(header, tables, provenance)
