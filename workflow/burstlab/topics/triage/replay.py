"""A triage's run file, read back into what the search had seen."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from burstlab.formats import runfile
from burstlab.formats.plan import Policy, Target
from burstlab.formats.sample import OK
from burstlab.search.diagnosis import Lead, leads_of
from burstlab.search.evidence import Evidence
from burstlab.search.parts import Part
from burstlab.search.results import Result, Timing, View, rate_of
from burstlab.search.steps import SMALL_FILES

_COLUMNS = ("client", "burst_bytes", "seconds", "status", "cached")


def timings_of(run: runfile.RunFile, instance: int) -> tuple[float, list[Timing]]:
    """Return an instance's start and its streams."""
    pairs, names = run.tables["pairs"], run.tables["targets"]["name"]
    rows = slice(*np.searchsorted(pairs["instance"], [instance, instance + 1]))
    targets = ["" if row < 0 else str(names[row]) for row in pairs["target"][rows].tolist()]
    columns = (pairs[column][rows].tolist() for column in _COLUMNS)
    return float(pairs["start"][rows].min()), list(map(Timing, targets, *columns))


@dataclass(frozen=True)
class Triage:
    run: runfile.RunFile

    @property
    def search(self) -> dict[str, Any]:
        return dict(self.run.provenance["search"])

    @cached_property
    def policy(self) -> Policy:
        return Policy.from_dict(self.search["policy"])

    @property
    def ended(self) -> str:
        """Why it ended."""
        return str(self.search.get("ended") or self.run.header.stopped_because)

    @property
    def start(self) -> float:
        return float(self.run.tables["pairs"]["start"].min())

    @property
    def end(self) -> float:
        pairs = self.run.tables["pairs"]
        return float(self.search.get("at") or (pairs["start"] + pairs["seconds"]).max())

    @cached_property
    def targets(self) -> dict[str, Target]:
        table, degraded = self.run.tables["targets"], set(self.search["degraded"])
        columns = (table[key].tolist() for key in ("name", "server", "pool", "unusable"))
        rows = zip(*columns, table["fullness"].tolist(), table["tier"].tolist(), strict=True)
        return {
            name: Target(
                *(name, server, pool, "", unusable, None if np.isnan(fullness) else fullness),
                tier=int(tier or 0),
                degraded=name in degraded,
            )
            for name, server, pool, unusable, fullness, tier in rows
        }

    def results(self, view: View | None = None) -> Iterator[Result]:
        instances = self.run.tables["instances"]
        described = zip(instances["setting"].tolist(), instances["direction"].tolist(), strict=True)
        for number, (setting, direction) in enumerate(described):
            if view in (None, Result.of(setting, direction, 0, ()).view):
                yield Result.of(setting, direction, *timings_of(self.run, number))

    @cached_property
    def _rates(self) -> dict[tuple[View, str], list[float]]:
        rates = defaultdict(list)
        for result in (*self.results(View.TOTAL), *self.results(View.USUAL)):
            if ended := [timing for timing in result.timings if timing.status == OK]:
                rates[result.view, result.direction].append(rate_of(ended))
        return rates

    def rate(self, view: View, direction: str = "write") -> float:
        """Return the median of what the total or the usual instance moved, or NaN."""
        return median(self._rates.get((view, direction), [np.nan]))

    @cached_property
    def burst_bytes(self) -> int:
        """Of a stream, where all nodes wrote together."""
        return max((result.timings[0].bytes for result in self.results(View.TOTAL)), default=0)

    @property
    def burst_s(self) -> float:
        timings = (timing for result in self.results(View.TOTAL) for timing in result.timings)
        return median([timing.seconds for timing in timings] or [np.nan])

    @property
    def is_capped(self) -> bool:
        """Whether its bursts would have been larger, had there been room."""
        return self.burst_bytes == self.policy.stream_bytes

    def bytes_by_target(self) -> dict[str, float]:
        """Return what it wrote and read."""
        pairs, names = self.run.tables["pairs"], self.run.tables["targets"]["name"].tolist()
        moved = np.bincount(pairs["target"] + 1, pairs["bytes"], len(names) + 1)[1:]
        return dict(zip(names, moved.tolist(), strict=True))

    @property
    def small_files_per_s(self) -> float:
        """Of one stream."""
        timings = (timing for result in self.results(View.SMALL) for timing in result.timings)
        return SMALL_FILES / median([t.seconds for t in timings if t.status == OK] or [np.nan])

    @cached_property
    def evidence(self) -> Evidence:
        usable = [target for target in self.targets.values() if not target.unusable]
        evidence = Evidence(usable, self.search["hosts"], self.policy)
        for result in self.results():
            evidence.add(result)
        return evidence

    @cached_property
    def parts(self) -> list[Part]:
        return self.evidence.parts()

    @cached_property
    def leads(self) -> list[Lead]:
        return leads_of(self.evidence, self.parts)

    @property
    def lustre_name(self) -> str:
        """The file system's name on its servers; empty if it is not Lustre."""
        node = next(iter(self.run.provenance["nodes"].values()))
        name = str(node["mount_source"]).rpartition(":/")[2].partition("/")[0]
        return (name or "*") if self.run.header.backend == "lustre" else ""


def in_order(runs: list[runfile.RunFile], joined: Mapping[str, str]) -> list[Triage]:
    """Return the fullest attempt at each triage of the latest's file system, oldest first."""
    by_size = sorted(runs, key=lambda run: len(run.tables["pairs"]["rank"]))
    triages = sorted({r.header.job: Triage(r) for r in by_size}.values(), key=lambda t: t.start)
    systems = [joined.get(own.run.header.system, own.run.header.system) for own in triages]
    return [own for own, system in zip(triages, systems, strict=True) if system == systems[-1]]
