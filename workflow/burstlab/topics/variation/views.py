"""The views in which components are judged: writes and reads, each at light and at heavy load.

A target can be slow in one of them and well in the others, so their pairs are never pooled.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from burstlab.formats.sample import FAILED
from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints, numbered, sizes, varies
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.piecewise import by_groups, ranges_of
from burstlab.topics.variation.adaptive import Survey
from burstlab.topics.variation.blocks import Chooser, Columns, judged, well_mixed
from burstlab.topics.variation.loads import LOAD_COLUMNS, loads_in

_VIEW_COLUMNS = {
    **{"direction": "str", "loaded": bool, "linked": bool, "nodes_linked": bool},
    **{"loss": float, "least_runs": float},
}
_CROWDING_COSTS = 0.05


def _heaviest(pairs: Columns, usable: Flags) -> Flags | None:
    """The pairs at the heaviest load that nearly all targets had, if most had a lighter one too.

    Targets that were loaded side by side come before those that were loaded in turn. Several
    behind a single server do not count, since that server may have been their limit.
    """
    target, job, load = pairs["target"], pairs["job"], pairs["on_target"]
    if len(np.flatnonzero(np.bincount(load[usable]))) < 2:
        return None
    jobs = min(MIN_JOBS, len(np.unique(job[usable])))
    everyone = judged(target[usable], job[usable], jobs)
    several, apart = (varies(pairs[kind], pairs["instance"]) for kind in ("target", "server"))
    for fit in (several & (apart | (pairs["server"].max() < 1)), ~several):
        for writers in np.flatnonzero(np.bincount(load[usable & fit & (load > 1)]))[::-1]:
            heavy = usable & fit & (load == writers)
            if judged(target[heavy], job[heavy], jobs) >= max(0.9 * everyone, 2):
                light = usable & (load < writers)
                return heavy if judged(target[light], job[light], jobs) >= everyone / 2 else None
    return None


def _directions(pairs: Columns, among: Flags) -> Iterator[tuple[str, Flags]]:
    """Each direction's pairs that have a speed."""
    rate = pairs["bytes_per_s"]
    timed = among & (pairs["status"] != FAILED) & (rate > 0) & np.isfinite(rate)
    timed &= (pairs["target"] >= 0) | (pairs["node"] >= 0)
    reads = timed & ~pairs["write"]
    if (uncached := reads & ~pairs["cached"]).sum() >= reads.sum() / 2:
        reads = uncached
    else:
        reads &= pairs["cached"]
    yield from (("write", timed & pairs["write"]), ("read", reads))


def _views(pairs: Columns) -> Iterator[tuple[str, bool, Flags, Flags]]:
    """Each view's direction, whether it is the loaded one, its pairs, and all of its direction."""
    for direction, usable in _directions(pairs, ~pairs["adaptive"]):
        if usable.any():
            heavy = _heaviest(pairs, usable)
            yield direction, False, usable if heavy is None else usable & ~heavy, usable
            if heavy is not None:
                yield direction, True, heavy, usable


def _adaptive_views(pairs: Columns) -> Iterator[tuple[str, Ints, Flags]]:
    """An adaptive survey has a view of its own in each direction: its rows, and all its pairs."""
    for direction, usable in _directions(pairs, pairs["adaptive"]):
        if len(rows := np.flatnonzero(usable & pairs["screening"] & (pairs["target"] >= 0))):
            yield direction, rows, usable


def _on_its_server(block: Ints, instance: Ints, server: Ints) -> Ints:
    return np.where(server >= 0, sizes(numbered(block, instance, server)), 0)


def _against_the_usual(block: Ints, logs: Floats, usual: Flags) -> Floats:
    return np.asarray(logs - pd.Series(logs).where(usual).groupby(block).transform("median"))


def _crowding(logs: Floats, block: Ints, instance: Ints, server: Ints) -> tuple[Ints, Floats]:
    """For each pair that is slow because its server had more pairs at once than others in its
    block: how many, and the pair's log bandwidth against those others. Elsewhere 0 and NaN."""
    load = by_groups(_on_its_server, block, instance, server)
    load = load.astype(np.min_scalar_type(-int(load.max()) - 1))
    least = np.full(block.max() + 1, load.max(), load.dtype)
    np.minimum.at(least, block[load > 0], load[load > 0])
    fewest, costs = least[block], np.full(len(logs), np.nan, np.float32)
    if not (more := load > fewest).any():
        return np.zeros_like(load), costs
    cost = by_groups(_against_the_usual, block, logs, load == fewest)[more]
    columns = {"load": load[more], "fewest": fewest[more], "server": server[more], "cost": cost}
    of_some_servers = ranges_of(pd.DataFrame(columns, copy=False), "server")
    by_server = (
        rows.groupby(["load", "fewest", "server"])["cost"].median() for rows in of_some_servers
    )
    for (own, others), usual in pd.concat(by_server).groupby(["load", "fewest"]).median().items():
        # Sharing a link cannot cost more than the share. Beyond that, the server itself is slow.
        if np.log(int(others) / int(own)) - 2 * _CROWDING_COSTS < usual < -_CROWDING_COSTS:
            alike = (load == own) & (fewest == others)
            costs[alike] = cost[alike[more]]
    return np.where(np.isnan(costs), 0, load), costs


def _against_peers(logs: Floats, block: Ints, target: Ints) -> Floats:
    cutoff = grouping.huber_cutoff(logs, block)

    def against(block: Ints, target: Ints, logs: Floats) -> Floats:
        residuals = logs - grouping.levels(logs, block, cutoff)[block]
        relative = grouping.against_the_others(residuals, block, target, cutoff)
        return np.where(varies(target, block), relative, np.nan).astype(np.float32)

    return by_groups(against, block, target, logs)


def compare(
    pairs: Columns, class_of: Mapping[str, Ints], survey: Survey | None
) -> tuple[Columns, pd.DataFrame, pd.DataFrame]:
    """Return columns for the pairs, and the tables `views` and `loads`.

    The columns are each pair's `view` and `block`, or -1, and for a write its `relative`: the
    logarithm of its bandwidth over that of the rest of its block, where those are on other targets.
    """
    count, blocks = len(pairs["instance"]), 0
    view, all_blocks = np.full(count, -1, np.int8), np.full(count, -1, np.int32)
    relative = np.full(count, np.nan, np.float32)
    views: list[tuple[object, ...]] = []
    loads = [pd.DataFrame(columns=list(LOAD_COLUMNS))]
    for direction, loaded, usable, of_direction in _views(pairs):
        rows, block, linked = Chooser(pairs, usable, class_of).choose()
        if not len(rows):
            continue
        logs = np.log(pairs["bytes_per_s"][rows].astype(float))
        crowd, costs = _crowding(logs, block, pairs["instance"][rows], pairs["server"][rows])
        block = numbered(block, crowd)
        view[rows], all_blocks[rows] = len(views), blocks + block
        if direction == "write":
            relative[rows] = _against_peers(logs, block, pairs["target"][rows])
        blocks += int(block.max()) + 1
        del logs, crowd
        own = loads_in(pairs, rows, block, costs, of_direction, class_of)
        loads.append(own.assign(view=len(views)))
        nodes_linked = well_mixed(pairs["node"][rows], block, class_of["node"])
        views.append((direction, loaded, linked, nodes_linked, np.nan, np.nan))
    adaptive = list(_adaptive_views(pairs)) if survey else []
    for direction, rows, of_direction in adaptive:
        assert survey
        block = numbered(pairs["instance"][rows])
        view[rows], all_blocks[rows] = len(views), blocks + block
        if direction == "write":
            screened = {name: column[rows] for name, column in pairs.items()}
            relative[rows] = replace(survey, directions=len(adaptive)).relative(screened)
        blocks += int(block.max()) + 1
        own = loads_in(pairs, rows, block, np.full(len(rows), np.nan), of_direction, class_of)
        loads.append(own.assign(view=len(views)))
        nodes_linked = well_mixed(pairs["node"][rows], block, class_of["node"])
        loaded = pairs["on_target"][rows].max() > 1
        views.append((direction, loaded, True, nodes_linked, *vars(survey.policy).values()))
    return (
        {"view": view, "block": all_blocks, "relative": relative},
        pd.DataFrame(views, columns=list(_VIEW_COLUMNS)).astype(_VIEW_COLUMNS),
        pd.concat(loads, ignore_index=True).astype(LOAD_COLUMNS),
    )
