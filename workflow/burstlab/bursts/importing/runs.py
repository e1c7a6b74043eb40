"""Turning the rows of one job's part in a run into a run file."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.formats import runfile
from burstlab.formats.plan import RunKey, Target

Columns = Mapping[str, NDArray[Any]]


def run_name(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdecimal() and text == str(int(text)) else text


def _targets(rows: Columns) -> tuple[runfile.Table, list[tuple[int, ...]]]:
    """Return the table `targets`, and the rows of it that each pair's file lies on.

    A target has a row for each server or pool that it is given with.
    """
    places = list(zip(rows["target"], rows["server"], rows["pool"], rows["device"], strict=True))
    distinct = dict.fromkeys(places)
    plain = [place for place in distinct if place[0] and ";" not in place[0]]
    by_name = {place[0]: row for row, place in enumerate(plain)}
    stripes: dict[object, tuple[int, ...]] = {place: (row,) for row, place in enumerate(plain)}
    for place in (place for place in distinct if ";" in place[0]):
        names, servers, _, devices = (text.split(";") for text in place)
        unknown = [""] * len(names)
        servers = servers if len(servers) == len(names) else unknown
        devices = devices if len(devices) == len(names) else unknown
        for name, server, device in zip(names, servers, devices, strict=True):
            if by_name.setdefault(name, len(plain)) == len(plain):
                plain.append((name, server, "", device))
        stripes[place] = tuple(by_name[name] for name in names)
    table = runfile.table_from_rows("targets", [vars(Target(*place)) for place in plain])
    return table, [stripes.get(place, ()) for place in places]


def build_run(
    rows: Columns, key: RunKey, system: str, provenance: dict[str, Any]
) -> runfile.RunFile:
    """Return the run file of `rows`, which are from `join_rows`, in its order."""
    _, first, instance = np.unique(rows["instance"], return_index=True, return_inverse=True)
    targets, stripes = _targets(rows)
    bursts = list(zip(rows["client"].tolist(), stripes, stripes, strict=True))
    by_instance = (bursts[start:end] for start, end in pairwise([*first, len(bursts)]))
    spread, places, layouts = runfile.placement(by_instance, targets["server"].tolist())
    node, nodes = pd.factorize(np.where(rows["node"] == "", None, rows["node"]))  # type: ignore[call-overload]
    described = {name: rows[name][first] for name in runfile.COLUMNS["instances"] if name in rows}
    described["stripe_count"] = np.maximum.reduceat(rows["stripe_count"], first)
    measured = {**rows, **places, "instance": instance, "node": node}
    tables = {
        "nodes": {"name": np.array(nodes, str)},
        "instances": runfile.table_from_columns("instances", len(first), **described, **spread),
        "pairs": runfile.table_from_columns("pairs", len(instance), **measured),
        "targets": targets,
        "layouts": layouts,
    }
    hosts, clients = (len(set(rows[name].tolist()) - {-1}) for name in ("host", "client"))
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
