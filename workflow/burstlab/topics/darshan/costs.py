"""What this study's probes say a way of doing I/O costs. Nothing is costed from anything else."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from burstlab.base.units import counted, format_size
from burstlab.bursts.selection import emulated, piece_bytes, stand_ins, usable
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate, by_job

_STRIPED = ["striping", "layouts"]
EXPERIMENTS = ["single_pipeline", "write_sharing", *_STRIPED, "many_pairs", "file_creation"]
_STRIPE_REACH = 2
_DIRECTIONS = ("write", "read")

Scale = tuple[float, float]
"""Nodes and processes."""


@dataclass(frozen=True)
class Compared:
    """The two settings behind a cost."""

    own: pd.DataFrame
    better: pd.DataFrame
    """The instances of the job's way, and of the other."""

    @cached_property
    def nodes(self) -> int:
        return int(max(self.own["nodes"].max(), self.better["nodes"].max()))

    @cached_property
    def own_setting(self) -> dict[str, Any]:
        return dict(self.own.iloc[0])

    @cached_property
    def own_bytes_per_s(self) -> float:
        return math.exp(by_job(self.own).mean())

    @cached_property
    def own_seconds(self) -> float:
        return math.exp(by_job(self.own, "seconds").mean())


@dataclass(frozen=True)
class Cost:
    """The share of the time that the better way would save, with its 95 % interval."""

    share: float = math.nan
    low: float = math.nan
    high: float = math.nan
    basis: str = ""
    """The probe's setting or, without a share, why there is none."""
    compared: Compared | None = field(default=None, compare=False, repr=False)


def _saving(own_over_better: Estimate, basis: str, experiment: str, compared: Compared) -> Cost:
    if own_over_better.jobs < MIN_JOBS:
        return Cost(basis=f"{experiment} was measured in fewer than {MIN_JOBS} jobs")
    ratios = (own_over_better.value, own_over_better.high, own_over_better.low)
    share, low, high = (max(1 - ratio, 0.0) for ratio in ratios)
    return Cost(share, low, high, f"{experiment}: {basis}", compared)


def _distance(measured: tuple[float, ...], wanted: tuple[float, ...]) -> float:
    """Return the largest factor between the two. `measured` may go on with other things."""
    return max(max(a / max(b, 1e-9), b / a) for a, b in zip(measured, wanted, strict=False))


def _writers(cell: tuple[int, ...]) -> str:
    return f"{counted(cell[1], 'rank')} on {counted(cell[0], 'node')}"


def _cells(rows: pd.DataFrame, keys: list[str]) -> dict[Any, pd.DataFrame]:
    return dict(iter(rows.groupby(keys)))


def _with_nodes(rows: pd.DataFrame) -> pd.DataFrame:
    """Clients that shared a host are one node. A read that may have met a cache says nothing."""
    rows = rows[~rows["cached"].astype(bool) & (rows["clients"] > 0) & (rows["burst_bytes"] > 0)]
    return rows.assign(nodes=rows["clients"].mask(emulated(rows), 1))


class _Settings:
    """Instances by nodes, processes, further `keys` and clients. Every cost looks its probe up
    here, so none comes from beyond the reach."""

    def __init__(self, rows: pd.DataFrame, keys: list[str], reach: float) -> None:
        self.rows, self._reach = (
            _cells(rows, ["nodes", "writers", *keys, "clients"]),
            reach * (1 + 1e-9),
        )
        self._of_scale: dict[tuple[float, ...], list[Any]] = {}

    def near(self, *wanted: float) -> list[Any]:
        """Return the settings within reach of a scale and of the first keys, the nearest first."""
        if (scale := wanted[:2]) not in self._of_scale:
            near = (cell for cell in self.rows if _distance(cell, scale) <= self._reach)
            # Clients that shared a host stand for one node, and never for several.
            self._of_scale[scale] = [cell for cell in near if cell[0] == cell[-1] or scale[0] == 1]
        apart = sorted((_distance(cell, wanted), cell) for cell in self._of_scale[scale])
        return [cell for distance, cell in apart if distance <= self._reach]


class Probes:
    """Each method takes how a job did its I/O, and holds the nearest measured setting against the
    best one that the job could have had."""

    def __init__(self, instances: pd.DataFrame, reach: float) -> None:
        self.reach = reach
        self._known: dict[Hashable, Cost] = {}
        of = {
            (name, direction): _with_nodes(usable(instances, name, direction))
            for name in EXPERIMENTS
            for direction in _DIRECTIONS
        }
        self.stand_ins = stand_ins(pd.concat(of.values()))
        self.measured = {key for key, rows in of.items() if len(rows)}
        self._on_one_host = {key for key in self.measured if emulated(of[key]).all()}

        def settings(rows: pd.DataFrame, *keys: str) -> _Settings:
            return _Settings(rows, list(keys), reach)

        self._single, self._pairs, self._pieces, self._whole = {}, {}, {}, {}
        for way in _DIRECTIONS:
            single, pairs = of["single_pipeline", way], of["many_pairs", way]
            self._single[way] = settings(single[single["writers"] == 1], "burst_bytes")
            self._pairs[way] = settings(pairs[pairs["nodes"] > 1], "burst_bytes")
            if (pairs["clients"] > 1).any() and not self._pairs[way].rows:
                self._on_one_host.add(("many_pairs", way))
            calls = of["write_sharing", way].assign(piece=piece_bytes(of["write_sharing", way]))
            for shared in (False, True):
                own = calls[calls["shared"].astype(bool) == shared]
                self._pieces[way, shared] = settings(own[own["piece"] > 0], "piece", "burst_bytes")
                self._whole[way, shared] = settings(own[own["piece"] == 0], "burst_bytes")
        sharing = of["write_sharing", "write"]
        sharing = sharing[(piece_bytes(sharing) == 0) & (sharing["nodes"] > 1)]
        self._sharing = settings(sharing, "burst_bytes")

        layouts = of["layouts", "write"]
        apart = layouts[layouts["default_layout"].astype(bool) & ~layouts["shared"].astype(bool)]
        bursts = pd.concat([of["single_pipeline", "write"], apart])
        self._bursts = settings(bursts, "burst_bytes", "experiment")

        striped = pd.concat([of["striping", "write"], layouts])
        # Stripes that were emulated with directories say nothing of a job's, which are Lustre's.
        self._only_directories = len(striped) and (striped["backend"] == "directories").all()
        striped = striped[(striped["backend"] != "directories") & (striped["stripe_count"] > 0)]
        striped = striped[~striped["default_layout"].astype(bool)]
        striped = striped[~striped["setting"].astype("str").str.contains("files=collective|mpiio=")]
        self._striped = {
            shared: settings(striped[striped["shared"].astype(bool) == shared], "size_bytes")
            for shared in (False, True)
        }

        creation = of["file_creation", "write"]
        files = creation["setting"].astype("str").str.extract(r"files_per_process=(\d+)")[0]
        self._creation = settings(creation.assign(each=files.astype(float)), "each", "size_bytes")

    def _lacking(self, *experiments: str, direction: str = "write") -> Cost:
        names, keys = " or ".join(experiments), {(name, direction) for name in experiments}
        if not (measured := self.measured & keys):
            reading = " with reads past the cache" if direction == "read" else ""
            return Cost(basis=f"{names} was not measured{reading}")
        if measured <= self._on_one_host:
            return Cost(basis=f"the clients of {names} were processes on one host")
        return Cost(basis=f"no setting of {names} is near the job's")

    def _cached(self, key: Hashable, compute: Callable[[], Cost]) -> Cost:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def small_bursts(self, scale: Scale, burst_bytes: float, merged_bytes: float) -> Cost:
        """Cost a burst against the best one up to all that the writer wrote."""
        cells = self._bursts.rows
        # A smaller burst than the job's would overstate the saving.
        for own in (c for c in self._bursts.near(*scale, burst_bytes) if c[2] >= 0.9 * burst_bytes):
            alike = (c for c in cells if (c[:2], c[3:]) == (own[:2], own[3:]))
            if larger := tuple(cell for cell in alike if own[2] < cell[2] <= merged_bytes):
                break
        else:
            return self._lacking("single_pipeline", "layouts")

        def compute() -> Cost:
            logs = {cell: by_job(cells[cell]) for cell in (own, *larger)}
            best = max(larger, key=lambda cell: logs[cell].mean())
            basis = f"bursts of {format_size(own[2])} against {format_size(best[2])}"
            estimate = intervals.ratio(logs[own], logs[best], len(larger))
            compared = Compared(cells[own], cells[best])
            return _saving(estimate, f"{basis}, from {_writers(own)}", own[3], compared)

        return self._cached(("small", own, larger), compute)

    def small_calls(
        self, direction: str, shared: bool, scale: Scale, call_bytes: float, node_bytes: float
    ) -> Cost:
        """Cost calls of a size against one call for a block, which the job has the data to fill."""
        pieces, whole = self._pieces[direction, shared], self._whole[direction, shared].rows
        near = pieces.near(*scale, call_bytes)
        near = [c for c in near if c[3] <= self.reach * node_bytes and c[:2] + c[3:] in whole]
        if not near:
            if not pieces.rows:
                reading = " and reads past the cache" if direction == "read" else ""
                return Cost(basis=f"write_sharing was not measured with piece_sizes{reading}")
            return self._lacking("write_sharing", direction=direction)
        cell = max(own for own in near if own[:3] == near[0][:3])

        def compute() -> Cost:
            compared = Compared(pieces.rows[cell], whole[cell[:2] + cell[3:]])
            estimate = intervals.ratio(by_job(compared.own), by_job(compared.better))
            basis = (
                f"{direction}s of {format_size(cell[2])} against whole bursts of "
                f"{format_size(cell[3])}, from {_writers(cell)}"
            )
            return _saving(estimate, basis, "write_sharing", compared)

        return self._cached(("calls", direction, shared, cell), compute)

    def write_sharing(self, scale: Scale, client_bytes: float) -> Cost:
        if not (near := self._sharing.near(*scale, client_bytes)):
            return self._lacking("write_sharing")
        cell = near[0]

        def compute() -> Cost:
            rows = self._sharing.rows[cell]
            shared = rows["shared"].astype(bool)
            estimate = intervals.ratio(by_job(rows[shared]), by_job(rows[~shared]))
            basis = f"{cell[0]} clients with {format_size(cell[2])} each, one file against many"
            return _saving(estimate, basis, "write_sharing", Compared(rows[shared], rows[~shared]))

        return self._cached(("sharing", cell), compute)

    def stripe_count(self, shared: bool, scale: Scale, client_bytes: float, stripes: int) -> Cost:
        if self._only_directories:
            return Cost(basis="striping was only emulated with directories")
        if not (near := self._striped[shared].near(*scale, client_bytes)):
            return self._lacking(*_STRIPED)
        cell = near[0]

        def compute() -> Cost:
            layouts = _cells(self._striped[shared].rows[cell], ["stripe_count", "stripe_bytes"])
            logs = {layout: by_job(rows) for layout, rows in layouts.items()}
            own = min(
                logs, key=lambda layout: (_distance(layout, (stripes,)), -logs[layout].mean())
            )
            others = [layout for layout in logs if layout[0] != own[0]]
            if not others or _distance(own, (stripes,)) > _STRIPE_REACH:
                return self._lacking(*_STRIPED)
            best = max(others, key=lambda layout: logs[layout].mean())
            basis = (
                f"{counted(int(own[0]), 'stripe')} against {best[0]}, from "
                f"{counted(int(cell[3]), 'client')} with {format_size(cell[2])} each"
            )
            estimate = intervals.ratio(logs[own], logs[best], len(others))
            compared = Compared(layouts[own], layouts[best])
            return _saving(estimate, basis, layouts[own]["experiment"].iloc[0], compared)

        return self._cached(("stripes", shared, cell, stripes), compute)

    def one_rank(self, direction: str, nodes: float, burst_bytes: float) -> Cost:
        """Cost one process against the most pairs that fit its nodes, with as much data."""
        single, pairs = self._single[direction], self._pairs[direction]
        fitting = [
            cell
            for cell in pairs.near(nodes, nodes)
            if cell[0] <= nodes and cell in pairs.near(nodes, nodes, burst_bytes / cell[0])
        ]
        if not fitting:
            return self._lacking("many_pairs", direction=direction)
        if not (sizes := frozenset(single.near(1, 1, burst_bytes))):
            return self._lacking("single_pipeline", direction=direction)

        def compute() -> Cost:
            alone = max(
                (single.rows[c] for c in sorted(sizes)), key=lambda rows: by_job(rows).mean()
            )
            spread = pairs.rows[max(fitting)]
            estimate = intervals.ratio(by_job(alone), by_job(spread))
            basis = f"{direction}s of one process against {max(fitting)[0]} pairs"
            return _saving(estimate, basis, "many_pairs", Compared(alone, spread))

        return self._cached(("alone", direction, max(fitting), sizes), compute)

    def metadata(self, scale: Scale, files_each: float, file_bytes: float) -> Cost:
        cells, near = self._creation.rows, self._creation.near(*scale, files_each, file_bytes)
        near = [cell for cell in near if cell[2] > 1 and (*cell[:2], 1, *cell[3:]) in cells]
        if not near:
            return self._lacking("file_creation")
        cell = near[0]

        def compute() -> Cost:
            compared = Compared(cells[cell], cells[(*cell[:2], 1, *cell[3:])])
            one, many = (by_job(rows, "seconds") for rows in (compared.better, compared.own))
            basis = f"{cell[2]:.0f} files a process against one, from {_writers(cell)}"
            return _saving(intervals.ratio(one, many), basis, "file_creation", compared)

        return self._cached(("creation", cell), compute)
