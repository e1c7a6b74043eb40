"""What the file system usually gives: from earlier triages, or from the study's experiments."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from burstlab.base.units import counted
from burstlab.formats import runfile
from burstlab.formats.plan import POSIX, PROBE, Policy, Usual
from burstlab.formats.sample import OK
from burstlab.ledger.inventory import Attempt
from burstlab.search.results import View, rate_of
from burstlab.topics.triage.replay import Triage, timings_of

_MOST_JOBS, _ENOUGH_JOBS, _MOST_INSTANCES = 20, 3, 5
_SLOW, _GLARING, _BELOW_THE_WORST = 0.6, 1 / 3, 0.8


@dataclass(frozen=True)
class Comparison:
    now: float
    before: Sequence[float]
    """One for each job."""
    what: str
    source: str

    @property
    def usual(self) -> float:
        return median(self.before)

    @property
    def ratio(self) -> float:
        return self.now / self.usual

    @property
    def low(self) -> bool:
        return self.ratio < _SLOW

    @property
    def slow(self) -> bool:
        """Whether it is far below the usual, and below all but the worst tenth of the past."""
        if len(self.before) < _ENOUGH_JOBS:
            return self.now < _GLARING * min(self.before)
        bad_day = sorted(self.before)[len(self.before) // 10]
        return self.low and self.now < _BELOW_THE_WORST * bad_day


def _shape(triage: Triage) -> tuple[int, int, int]:
    return triage.run.header.clients, triage.run.header.hosts, triage.policy.streams


def _are_alike(one: Triage, other: Triage) -> bool:
    """Bursts are as large as the speed allows, unless a lack of room held them back."""
    smaller, larger = sorted((one, other), key=lambda own: own.burst_bytes)
    held_back = smaller.is_capped and 2 * smaller.burst_bytes < larger.burst_bytes
    return _shape(one) == _shape(other) and not held_back


def comparisons(triages: Sequence[Triage]) -> list[list[Comparison]]:
    """Hold each triage against those before it. A slow one never becomes part of the usual."""
    usual: list[Triage] = []
    every = []
    for triage in triages:
        every.append(own := _against(triage, usual))
        if not any(comparison.slow for comparison in own):
            usual.append(triage)
    return every


def _against(triage: Triage, earlier: Sequence[Triage]) -> list[Comparison]:
    """Hold the totals against like triages, or against an experiment if those are too few."""
    alike = [own for own in earlier if _are_alike(own, triage)][-_MOST_JOBS:]
    usual, now = triage.policy.usual, triage.rate(View.USUAL)
    if usual and not math.isnan(now) and len(alike) < _ENOUGH_JOBS:
        source = f"{counted(len(usual.bytes_per_s), 'job')} of {usual.experiment}"
        writers = counted(usual.clients * usual.streams, "writer")
        return [Comparison(now, usual.bytes_per_s, f"write bandwidth of {writers}", source)]
    both = []
    for direction in ("write", "read"):
        now, *before = (own.rate(View.TOTAL, direction) for own in (triage, *alike))
        if (before := [rate for rate in before if not math.isnan(rate)]) and not math.isnan(now):
            source = counted(len(before), "earlier triage")
            both.append(Comparison(now, before, f"{direction} bandwidth", source))
    return both


def _shapes(run: runfile.RunFile, nodes: int, policy: Policy) -> Iterator[tuple[Usual, float]]:
    """Yield the instances that a triage can repeat: a file for each writer, spread evenly."""
    table, targets = run.tables["instances"], run.tables["targets"]
    usable = int(((targets["unusable"] == "") & (targets["tier"] == "")).sum())
    fits = (table["direction"] == "write") & (table["interface"] == POSIX) & ~table["direct"]
    fits &= (table["files"] == table["writers"]) & (table["stripe_count"] <= 1)
    fits &= table["targets"] == np.minimum(table["writers"], usable)
    for writers in np.unique(table["writers"][fits])[-3:]:
        for number in np.flatnonzero(fits & (table["writers"] == writers))[:_MOST_INSTANCES]:
            timings = timings_of(run, int(number))[1]
            clients, size = len({timing.client for timing in timings}), timings[0].bytes
            streams, rest = divmod(len(timings), clients)
            repeatable = clients <= nodes and streams <= policy.streams and not rest
            whole = all(timing.status == OK and not timing.cached for timing in timings)
            if repeatable and whole and size <= policy.stream_bytes:
                yield Usual(run.header.key.experiment, clients, streams, size, []), rate_of(timings)


def usual_instance(
    study: Path, attempts: Sequence[Attempt], nodes: int, on_one_host: bool, policy: Policy
) -> Usual | None:
    """Return the fastest shape that enough of the latest jobs have measured on such clients."""
    own = [a for a in attempts if a.role == PROBE and not a.key.imported]
    jobs = list(dict.fromkeys(a.job for a in sorted(own, key=lambda a: -a.start)))[:_MOST_JOBS]
    rates: dict[tuple[str, int, int, int], dict[str, list[float]]] = defaultdict(dict)
    for attempt in (attempt for attempt in own if attempt.job in jobs):
        with contextlib.suppress(runfile.UnreadableRunFile):
            run = runfile.read(study / attempt.path, with_provenance=False)
            for shape, rate in _shapes(run, nodes, policy):
                if shape.clients == 1 or on_one_host == (attempt.hosts == 1):
                    key = shape.experiment, shape.clients, shape.streams, shape.stream_bytes
                    rates[key].setdefault(attempt.job, []).append(rate)
    shapes = [Usual(*key, list(map(median, by_job.values()))) for key, by_job in rates.items()]
    enough = (shape for shape in shapes if len(shape.bytes_per_s) >= _ENOUGH_JOBS)
    return max(enough, key=lambda shape: median(shape.bytes_per_s), default=None)
