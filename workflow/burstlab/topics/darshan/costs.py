"""What this study's probes say a way of writing costs. Nothing is costed from anything else."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from burstlab.base.units import counted, format_size
from burstlab.bursts.selection import piece_bytes, stand_ins, usable
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate, by_job

_STRIPED = ["striping", "layouts"]
EXPERIMENTS = ["single_pipeline", "write_sharing", *_STRIPED, "many_pairs", "file_creation"]
_STRIPE_REACH = 2


@dataclass(frozen=True)
class Compared:
    """The two settings behind a cost."""

    own: pd.DataFrame
    better: pd.DataFrame
    """The instances of the job's way, and of the other."""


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
    return max(abs(math.log(a / max(b, 1e-9))) for a, b in zip(measured, wanted, strict=True))


def _cells(rows: pd.DataFrame, keys: list[str]) -> dict[Any, pd.DataFrame]:
    return dict(iter(rows.groupby(keys)))


class Probes:
    """Each method takes how a job wrote, and holds the nearest measured setting against the best
    one that the job could have had."""

    def __init__(self, instances: pd.DataFrame, reach: float) -> None:
        self._log_reach = math.log(reach) + 1e-9
        self._known: dict[Hashable, Cost] = {}
        of = {name: usable(instances, name) for name in EXPERIMENTS}
        self.stand_ins = stand_ins(pd.concat(of.values()))
        self.measured = {name for name, rows in of.items() if len(rows)}
        single = of["single_pipeline"]
        self._single = _cells(single[single["writers"] == 1], ["burst_bytes"])
        regions = of["write_sharing"][piece_bytes(of["write_sharing"]) == 0]
        self._sharing = _cells(regions, ["clients", "burst_bytes"])
        self._pairs = _cells(of["many_pairs"], ["writers", "burst_bytes"])
        striped = pd.concat([of["striping"], of["layouts"]])
        striped = striped[~striped["default_layout"].astype(bool) & (striped["stripe_count"] > 0)]
        striped = striped[~striped["setting"].astype("str").str.contains("files=collective|mpiio=")]
        shared, keys = striped["shared"].astype(bool), ["clients", "size_bytes", "writers"]
        self._striped = {True: _cells(striped[shared], keys), False: _cells(striped[~shared], keys)}
        creation = of["file_creation"]
        files = creation["setting"].astype("str").str.extract(r"files_per_process=(\d+)")[0]
        self._creation = _cells(creation.assign(each=files.astype(float)), ["clients", "each"])

    def _nearest(self, cells: dict[Any, pd.DataFrame], *wanted: float) -> Any:
        near = [(_distance(cell, wanted), cell) for cell in cells]
        distance, cell = min(near, default=(math.inf, None))
        return cell if distance <= self._log_reach else None

    def _lacking(self, *experiments: str) -> Cost:
        names = " or ".join(experiments)
        if self.measured.isdisjoint(experiments):
            return Cost(basis=f"{names} was not measured")
        return Cost(basis=f"no setting of {names} is near the job's")

    def _cached(self, key: Hashable, compute: Callable[[], Cost]) -> Cost:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def small_bursts(self, burst_bytes: float, merged_bytes: float) -> Cost:
        """Cost a burst against the best one up to all that the writer wrote. A burst below all that
        were measured costs at least what the smallest does."""
        sizes = sorted(size for (size,) in self._single)
        own = next((size for size in sizes if size >= burst_bytes * 0.9), None)
        if not own or (own > sizes[0] and math.log(own / burst_bytes) > self._log_reach):
            return self._lacking("single_pipeline")
        if not (larger := tuple(size for size in sizes if own < size <= merged_bytes)):
            return self._lacking("single_pipeline")

        def compute() -> Cost:
            logs = {size: by_job(self._single[size,]) for size in (own, *larger)}
            best = max(larger, key=lambda size: logs[size].mean())
            basis = f"bursts of {format_size(own)} against {format_size(best)}"
            estimate = intervals.ratio(logs[own], logs[best], len(larger))
            compared = Compared(self._single[own,], self._single[best,])
            return _saving(estimate, basis, "single_pipeline", compared)

        return self._cached(("small", own, larger), compute)

    def write_sharing(self, clients: float, client_bytes: float) -> Cost:
        if not (cell := self._nearest(self._sharing, clients, client_bytes)):
            return self._lacking("write_sharing")

        def compute() -> Cost:
            rows = self._sharing[cell]
            shared = rows["shared"].astype(bool)
            estimate = intervals.ratio(by_job(rows[shared]), by_job(rows[~shared]))
            basis = f"{cell[0]} clients with {format_size(cell[1])} each, one file against many"
            return _saving(estimate, basis, "write_sharing", Compared(rows[shared], rows[~shared]))

        return self._cached(("sharing", cell), compute)

    def stripe_count(
        self, shared: bool, clients: float, client_bytes: float, writers: int, stripes: int
    ) -> Cost:
        cells = self._striped[shared]
        # A shared file's probe has one process a client, and its locks are the client's anyway.
        cell = self._nearest(cells, clients, client_bytes, clients if shared else writers)
        if not cell:
            return self._lacking(*_STRIPED)

        def compute() -> Cost:
            layouts = _cells(cells[cell], ["stripe_count", "stripe_bytes"])
            logs = {layout: by_job(rows) for layout, rows in layouts.items()}
            own = min(
                logs, key=lambda layout: (_distance(layout[:1], (stripes,)), -logs[layout].mean())
            )
            others = [layout for layout in logs if layout[0] != own[0]]
            if not others or _distance(own[:1], (stripes,)) > math.log(_STRIPE_REACH):
                return self._lacking(*_STRIPED)
            best = max(others, key=lambda layout: logs[layout].mean())
            basis = (
                f"{counted(int(own[0]), 'stripe')} against {best[0]}, from "
                f"{counted(int(cell[0]), 'client')} with {format_size(cell[1])} each"
            )
            estimate = intervals.ratio(logs[own], logs[best], len(others))
            compared = Compared(layouts[own], layouts[best])
            return _saving(estimate, basis, layouts[own]["experiment"].iloc[0], compared)

        return self._cached(("stripes", shared, cell, stripes), compute)

    def one_rank(self, nodes: float, total: float) -> Cost:
        """Cost one process at its best against as many pairs as the job's nodes and data fit."""
        if not self._single:
            return self._lacking("single_pipeline")
        fitting = [(n, size) for n, size in self._pairs if 1 < n <= nodes and n * size <= total]
        if not fitting:
            return self._lacking("many_pairs")

        def compute() -> Cost:
            alone = max(self._single.values(), key=lambda rows: by_job(rows).mean())
            spread = self._pairs[max(fitting)]
            estimate = intervals.ratio(by_job(alone), by_job(spread))
            basis = f"one process against {max(fitting)[0]} pairs"
            return _saving(estimate, basis, "many_pairs", Compared(alone, spread))

        return self._cached(("alone", max(fitting)), compute)

    def metadata(self, writers: float, files_each: float) -> Cost:
        several = {cell: rows for cell, rows in self._creation.items() if cell[1] > 1}
        cell = self._nearest(several, writers, files_each)
        if not cell or (cell[0], 1) not in self._creation:
            return self._lacking("file_creation")

        def compute() -> Cost:
            one, many = (by_job(self._creation[cell[0], n], "seconds") for n in (1, cell[1]))
            basis = f"{cell[1]:.0f} files a process against one, from {counted(cell[0], 'client')}"
            compared = Compared(self._creation[cell], self._creation[cell[0], 1])
            return _saving(intervals.ratio(one, many), basis, "file_creation", compared)

        return self._cached(("creation", cell), compute)
