"""What the archive knows about one time span."""

import contextlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from burstlab.base.units import DAY_S
from burstlab.telemetry.archive import Archive, Entry
from burstlab.telemetry.readers import lfs_df, lmt, lustre_stats
from burstlab.telemetry.reduce import GAP_STEPS, LONGEST_STEP_S, Intervals, Missing, intervals_of
from burstlab.telemetry.series import SAMPLE, Floats, Samples, by_part

_HOUR_S = 3600
_REMEMBERED_DAYS = 30
"""A part that falls silent is taken to be retired after this long. Until then it is a gap."""
_MARGIN_STEPS = 4
_NOTHING = "nothing imported reaches this time"


@dataclass(frozen=True)
class State:
    value: float
    part: str
    time: float
    source: str
    parts: list[str]
    """All that the capture has."""


@lru_cache(64)
def _parts_around(archive: Archive, day: int) -> dict[tuple[str, str], set[str]]:
    """Return the parts seen lately, by source and metric: a server's own log may be lacking."""
    start, end = (day - _REMEMBERED_DAYS) * DAY_S, (day + 2) * DAY_S
    parts: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry in archive.entries(start, end):
        if entry.form != "state" and not entry.lists_parts:
            for part, (first, last) in zip(entry.parts, entry.seen, strict=True):
                if first <= end and last >= start:
                    parts[entry.source, entry.metric].add(part)
    return parts


class Lookup:
    def __init__(self, archive: Archive, start: float, end: float) -> None:
        self._archive, self._start, self._end = archive, start, end
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in archive.entries(start - 3 * DAY_S, end + 3 * DAY_S):
            self._entries[entry.metric].append(entry)

    def state(self, metric: str) -> State:
        """Return the worst capture during the span; or else the last in the hour before; or else
        the nearest, if it is within an hour or as near as captures usually are."""
        entries = self._entries[metric]
        days = self._start // DAY_S - 3, self._end // DAY_S + 3
        captures = [_capture_times(self._archive, entry, *days) for entry in entries]
        times = np.unique(np.concatenate([[], *captures]))
        if not len(times):
            raise Missing(_NOTHING)
        away = np.maximum(self._start - times, times - self._end).clip(0)
        usual = np.quantile(np.diff(times), 0.5, method="lower") if len(times) > 2 else 0
        if away.min() > np.clip(usual, _HOUR_S, DAY_S):
            raise Missing("no capture is near this time")
        before = times[(times < self._start) & (away <= _HOUR_S)]
        chosen = times[away == away.min()] if not away.min() or not len(before) else before[-1:]
        states = [state for entry in entries for state in self._worst(entry, chosen)]
        return max(states, key=lambda state: state.value)

    def _worst(self, entry: Entry, times: Floats) -> list[State]:
        if entry.first > times[-1] or entry.last < times[0]:
            return []
        samples = self._archive.samples(entry, times[0], times[-1])
        samples = samples[~np.isnan(samples["value"])]
        if not len(samples):
            return []
        time, part, value = samples[samples["value"].argmax()].item()
        parts = [entry.parts[place] for place in np.unique(samples["part"])]
        return [State(value, entry.parts[part], time, entry.source, parts)]

    @cached_property
    def _mounted_targets(self) -> list[str]:
        try:
            state = self.state("fullness")
        except Missing:
            return []
        return state.parts if state.source == lfs_df.SOURCE else []

    def _expected(self, entries: list[Entry]) -> set[str]:
        """Return the parts without which a total would be too small."""
        one, start, end = entries[0], self._start, self._end
        during = [entry for entry in entries if entry.first <= end and entry.last >= start]
        parts = {part for entry in during or entries if entry.lists_parts for part in entry.parts}
        day = int(start // DAY_S)
        parts |= _parts_around(self._archive, day).get((one.source, one.metric), set())
        of_data = one.source == lustre_stats.SOURCE and one.metric in lustre_stats.DATA_METRICS
        if of_data or (one.source == lmt.SOURCE and one.parts[0].startswith("OST")):
            parts.update(self._mounted_targets)
        if of_data and not any(part.startswith("OST") for part in parts):
            parts.add("the OSTs")  # Data on an MDT is never all that there is.
        return parts

    def _joined(self, entries: list[Entry], parts: Collection[str]) -> tuple[Samples, Floats]:
        """Return each sample once, the later import's if two differ, and its file's step."""
        places = {part: place for place, part in enumerate(parts)}
        pieces, steps = [np.empty(0, SAMPLE)], [np.empty(0)]
        for entry in entries:
            margin = _margin(entry)
            piece = self._archive.samples(entry, self._start - margin, self._end + margin)
            numbers = np.array([places.get(name, -1) for name in entry.parts])[piece["part"]]
            piece["part"] = numbers
            pieces.append(piece[numbers >= 0])
            steps.append(np.full(len(pieces[-1]), entry.step_s))
        samples = np.concatenate(pieces)
        order = by_part(samples)
        return samples[order], np.concatenate(steps)[order]

    def _kinds(self, metric: str) -> list[list[Entry]]:
        """Return the series near the span by kind, the finest samples first."""
        kinds = defaultdict(list)
        for entry in self._entries[metric]:
            margin = _margin(entry)
            if entry.first - margin <= self._end and entry.last + margin >= self._start:
                kinds[entry.kind].append(entry)
        return sorted(kinds.values(), key=lambda group: min(map(_margin, group)))

    def of_parts(self, metric: str, parts: Collection[str]) -> dict[str, tuple[str, Intervals]]:
        """Return the source and the intervals of each part whose own samples cover the span."""
        covered: dict[str, tuple[str, Intervals]] = {}
        for entries in self._kinds(metric):
            wanted = [part for part in dict.fromkeys(parts) if part not in covered]
            samples, steps = self._joined(entries, wanted)
            edges = samples["part"].searchsorted(np.arange(len(wanted) + 1))
            samples["part"] = 0
            for part, (low, high) in zip(wanted, pairwise(edges), strict=True):
                with contextlib.suppress(Missing):
                    own = samples[low:high], steps[low:high], entries[0].form, [part]
                    covered[part] = entries[0].source, intervals_of(*own, (self._start, self._end))
        return covered

    def intervals(self, metric: str) -> tuple[str, Intervals]:
        """Return the source with the finest samples that cover the span, and its intervals."""
        reasons, span = [], (self._start, self._end)
        for entries in self._kinds(metric):
            source, form = entries[0].source, entries[0].form
            try:
                if parts := sorted(self._expected(entries)):
                    samples, steps = self._joined(entries, parts)
                    return source, intervals_of(samples, steps, form, parts, span)
            except Missing as why:
                reasons.append(f"{source}: {why}")
        raise Missing("; ".join(reasons) or _NOTHING)


def _margin(entry: Entry) -> float:
    """Return how far beyond a span its samples are read."""
    return min(_MARGIN_STEPS * (entry.step_s or LONGEST_STEP_S), GAP_STEPS * LONGEST_STEP_S)


@lru_cache(1024)
def _capture_times(archive: Archive, entry: Entry, first_day: float, last_day: float) -> Floats:
    samples = archive.samples(entry, first_day * DAY_S, (last_day + 1) * DAY_S)
    times: Floats = np.unique(samples["time"][~np.isnan(samples["value"])])
    return times
