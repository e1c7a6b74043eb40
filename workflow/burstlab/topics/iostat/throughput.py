"""The servers' samples added up over time (Carns et al. 2011, section 4, figure 6)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import UserError
from burstlab.results.catalog import columns_of
from burstlab.topics.iostat.choice import Choice
from burstlab.topics.iostat.samples import Samples

Floats = NDArray[np.float64]
COVERED = 0.9
"""A server counts as recorded in a step if this much of the step is."""
MOST_STEPS = 20_000_000


@dataclass(frozen=True)
class Stretches:
    """Sorted, and not overlapping."""

    start: Floats
    end: Floats

    @classmethod
    def joined(cls, parts: Sequence["Stretches | Samples"]) -> "Stretches":
        start = np.concatenate([[], *(part.start for part in parts)])
        end = np.concatenate([[], *(part.end for part in parts)])
        if not len(start):
            return cls(start, end)
        order = np.argsort(start)
        start, end = start[order], np.maximum.accumulate(end[order])
        breaks = start[1:] > end[:-1]
        return cls(start[np.append(True, breaks)], end[np.append(breaks, True)])

    def holding(self, times: Floats) -> NDArray[np.intp]:
        """Return which stretch holds each time, or -1."""
        places = np.searchsorted(self.start, times, side="right") - 1
        return np.where(times < np.append(self.end, -np.inf)[places], places, -1)

    def seconds_before(self, times: Floats) -> Floats:
        sums = np.cumsum(self.end - self.start)
        edges = np.column_stack([self.start, self.end]).ravel()
        values = np.column_stack([np.append(0, sums[:-1]), sums]).ravel()
        return np.asarray(np.interp(times, edges, values))


@dataclass(frozen=True)
class Flow:
    """Some devices of one server, in the time for which no other recording has them."""

    samples: Stretches
    bytes_per_s: Floats
    """By sample, and read or written."""
    taken: Stretches


def _flow(samples: Samples, devices: list[str], taken: Stretches) -> Flow:
    order = np.argsort(samples.start, kind="stable")
    start, end = samples.start[order], samples.end[order]
    rates = samples.moved_by(devices)[order] / (end - start)[:, None]
    # A clock that was set back, or a restart, makes samples of one file overlap.
    start = np.maximum(start, np.append(-np.inf, np.maximum.accumulate(end)[:-1]))
    left = end > start
    return Flow(Stretches(start[left], end[left]), rates[left], taken)


def flows(recordings: Sequence[tuple[Samples, Choice]]) -> Iterator[Flow]:
    """Yield one server's flows. Where recordings overlap, a device counts once, from the finest of
    them; and devices of different layers are never added."""
    ranked = sorted(recordings, key=lambda r: (r[1].layer, r[0].interval_s, r[0].start.min()))
    covers = [Stretches.joined([samples]) for samples, _ in ranked]
    for place, (samples, choice) in enumerate(ranked):
        own = covers[place]
        rivals = {
            number: ranked[number][1]
            for number, cover in enumerate(covers[:place])
            if cover.start[0] < own.end[-1] and own.start[0] < cover.end[-1]
        }
        groups = defaultdict(list)
        for device in choice.counted:
            key = (n for n, c in rivals.items() if c.layer != choice.layer or device in c.counted)
            groups[tuple(key)].append(device)
        for numbers, devices in groups.items():
            yield _flow(samples, devices, Stretches.joined([covers[number] for number in numbers]))


@dataclass(frozen=True)
class Server:
    name: str
    recorded: Stretches
    interval_s: float
    flows: list[Flow]

    @classmethod
    def of(cls, name: str, recordings: Sequence[tuple[Samples, Choice]]) -> "Server":
        every = [samples for samples, _ in recordings]
        lengths = np.sort(np.concatenate([samples.end - samples.start for samples in every]))
        # By time and not by number, or ten minutes at 1 s would outweigh hours at 60 s.
        usual = lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]
        return cls(name, Stretches.joined(every), max(round(usual), 1), list(flows(recordings)))


def _steps(recorded: Stretches, step_s: float) -> Floats:
    """Return the start of each step in which anything was recorded."""
    origin = recorded.start[0]
    first = np.floor((recorded.start - origin) / step_s)
    last = np.ceil((recorded.end - origin) / step_s)
    if (last - first).sum() > MOST_STEPS:
        raise UserError(
            f"the recordings make over {MOST_STEPS:,} steps of {step_s:g} s; raise "
            "`analysis.devices.step_length`"
        )
    numbers = np.unique(np.concatenate(list(map(np.arange, first, last))))
    return np.asarray(origin + step_s * numbers)


def _add_bytes(moved: Floats, flow: Flow, steps: Floats) -> None:
    """Add a flow's bytes to the steps, each sample's spread evenly over its time."""
    first, last = np.searchsorted(steps, [flow.samples.start[0], flow.samples.end[-1]])
    parts = flow.samples.start, flow.samples.end, flow.taken.start, flow.taken.end
    edges = np.unique(np.concatenate([*parts, steps[first:last]]))
    middles = (edges[1:] + edges[:-1]) / 2
    sample = flow.samples.holding(middles)
    own = (sample >= 0) & (flow.taken.holding(middles) < 0)
    step = np.searchsorted(steps, middles[own], side="right") - 1
    np.add.at(moved, step, flow.bytes_per_s[sample[own]] * np.diff(edges)[own, None])


def aggregate(
    servers: Sequence[Server], step_s: float, least_servers: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each step in which anything was recorded, and one for each server."""
    steps = _steps(Stretches.joined([server.recorded for server in servers]), step_s)
    moved, rates = np.zeros((len(steps), 2)), np.zeros((len(steps), 2))
    present, rows = np.zeros(len(steps), int), []
    for server in servers:
        own, recorded = np.zeros_like(moved), server.recorded
        for flow in server.flows:
            _add_bytes(own, flow, steps)
        seconds = recorded.seconds_before(steps + step_s) - recorded.seconds_before(steps)
        covered = seconds >= COVERED * step_s
        moved += own
        rates += own / np.where(covered, seconds, step_s)[:, None]
        present += covered
        period = recorded.start[0], recorded.end[-1], server.interval_s
        recorded_s, totals = (recorded.end - recorded.start).sum(), map(round, map(np.sum, own.T))
        rows.append((server.name, *period, recorded_s, covered.mean(), *totals))
    counts = present >= max(least_servers * len(servers) - 1e-9, 1)
    columns = steps, step_s, present, counts, *rates.T, *moved.round().astype(np.int64).T
    series = pd.DataFrame(dict(zip(columns_of("device_throughput"), columns, strict=True)))
    return series, pd.DataFrame(rows, columns=columns_of("device_servers"))
