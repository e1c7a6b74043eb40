"""Each probe's shifts: when, how large, whether they lasted, and what else changed then."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S, counted, format_date, listed, percent
from burstlab.bursts.facts import FACTS
from burstlab.results.catalog import columns_of
from burstlab.results.rates import in_own_units, rate_of
from burstlab.stats.intervals import ALPHA
from burstlab.topics.history.declines import Decline, find_declines
from burstlab.topics.history.events import event_numbers
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.levels import (
    Fit,
    find_levels,
    fit_at,
    past_outages,
    plausible_starts,
    redated,
)
from burstlab.topics.history.matching import Match, change_of
from burstlab.topics.history.regions import History, histories
from burstlab.topics.history.settings import Changes

TIMES = ("start", "end", "earliest", "latest", "undone", "stopped")


@dataclass(frozen=True)
class Levels:
    """A probe's history, reduced to its median on each day (UTC) with a result."""

    history: History
    days: pd.Index
    """Since 1970."""
    fit: Fit
    declines: list[Decline]
    has_stopped: bool = False

    def first_on(self, place: int) -> float:
        """Return the time of the first observation on one of `days`."""
        times = self.history.times
        return float(times[np.searchsorted(times, self.days[place] * DAY_S)])

    def start(self, shift: int) -> float:
        """Return the time of the new level's first observation, which may be within a day."""
        place, times = self.fit.edges[shift], self.history.times
        first = int(np.searchsorted(times, self.days[place - 1] * DAY_S)) + 1
        last = int(np.searchsorted(times, (self.days[place] + 1) * DAY_S))
        logs = np.log(rate_of(self.history.rows).to_numpy()[first : last - 1])
        old, new = self.fit.levels[shift - 1 : shift + 1]
        losses = np.append(0, np.cumsum(np.abs(logs - old) - np.abs(logs - new)))
        return float(times[first + int(losses.argmin())])

    def with_rows(self, rows: pd.DataFrame) -> "Levels":
        """Return the same shifts, dated again with further observations."""
        rows = pd.concat([self.history.rows, rows]).sort_values("start", kind="stable")
        history = replace(self.history, rows=rows)
        medians = _daily(history)
        starts = medians.index.searchsorted(self.days[self.fit.edges[1:-1]]).tolist()
        fit = redated(fit_at(np.log(medians.to_numpy(float)), starts), 2)
        return Levels(history, medians.index, past_outages(fit, medians.index.to_numpy()), [])


def _daily(history: History) -> pd.Series:
    return rate_of(history.rows).groupby(history.days).median()


def fit_levels(
    observations: pd.DataFrame, settings: Changes, stopped: Container[tuple[str, ...]] = ()
) -> list[Levels]:
    """Fit each probe's daily medians, as a day's repeats share its noise. They share ALPHA."""
    probes = list(histories(observations, pooled=False))
    daily, fewest = list(map(_daily, probes)), 2 * settings.shortest_days
    alpha = ALPHA / max(sum(len(medians) >= fewest for medians in daily), 1)
    fitted = []
    for history, medians in zip(probes, daily, strict=True):
        fit = find_levels(medians.to_numpy(float), settings.penalty, settings.shortest_days, alpha)
        days = medians.index.to_numpy(float)
        fit = past_outages(fit, days)
        declines = list(find_declines(fit, days, alpha)) if len(days) >= fewest else []
        has_stopped = (history.system, history.probe) in stopped
        fitted.append(Levels(history, medians.index, fit, declines, has_stopped))
    return fitted


@dataclass(frozen=True)
class _Move:
    """A step or a decline, between two of a history's levels."""

    half_width: float
    start: float
    end: float
    earliest: float
    latest: float
    days_before: int
    days_after: int


def _step(levels: Levels, dated: Levels, shift: int) -> _Move:
    start, (earliest, latest) = dated.start(shift), plausible_starts(dated.fit, shift)
    # It may have happened on any day since the last result at the old level.
    plausible = (
        min((dated.days[earliest - 1] + 1) * DAY_S, start),
        max(dated.first_on(latest), start),
    )
    sides = levels.fit.sides(shift)
    return _Move(levels.fit.half_width(*sides), start, start, *plausible, *sides)


def _moves(levels: Levels, dated: Levels) -> tuple[list[float], dict[int, _Move]]:
    """Return the levels, and by its number the move to each but the first."""
    heights: list[float] = []
    fit, moves, number = levels.fit, {}, 0
    declines = {decline.levels.start: decline for decline in levels.declines}
    while number < len(fit.levels):
        if number:
            moves[len(heights)] = _step(levels, dated, number)
        if decline := declines.get(number):
            places = decline.first, decline.last, decline.earliest, decline.latest
            number, begin = decline.levels.stop, fit.edges[number]
            sides = decline.first - begin, fit.edges[number] - decline.first
            start, end, earliest, latest = map(levels.first_on, places)
            heights += [decline.top, decline.bottom]
            moves[len(heights) - 1] = _Move(
                decline.half_width, start, end, earliest, latest, *sides
            )
        else:
            heights.append(fit.levels[number])
            number += 1
    return heights, moves


def _undone_by(levels: Sequence[float], shift: int, old: float, practical_size: float) -> int:
    """Return the first shift to take back over half of this one and leave nothing practical, or
    0."""
    step = levels[shift] - old
    for later in range(shift + 1, len(levels)):
        left = (levels[later] - old) * math.copysign(1, step)
        if left < min(abs(step) / 2, -math.log(1 - practical_size)):
            return later
    return 0


def _returns(
    levels: Sequence[float], moves: dict[int, _Move], practical_size: float
) -> dict[int, int]:
    """Return the shifts that only end a spell, each with the one that began it.

    To fall again after a recovery is no return. Nor is a fall to under the old level, or to one
    that was brief beside the spell: the spell was then the usual state.
    """
    returns: dict[int, int] = {}
    for shift, move in moves.items():
        later = _undone_by(levels, shift, levels[shift - 1], practical_size)
        if not later or shift in returns or later in returns:
            continue
        spell = sum(moves[number].days_after for number in range(shift, later))
        usual = move.days_before + moves[later].days_after >= spell / 2
        no_lower = math.exp(levels[later] - levels[shift - 1]) > 1 - practical_size
        if levels[shift] < levels[shift - 1] or (usual and no_lower):
            returns[later] = shift
    return returns


def _regressions(
    levels: Sequence[float], returns: Container[int], practical_size: float
) -> dict[int, float]:
    """Return the shifts that complete a fall of practical size, alone or as the last of several
    small ones, each with the level that it fell from."""
    falls, top = {}, levels[0]
    for shift, level in enumerate(levels[1:], 1):
        if level > levels[shift - 1] or shift in returns:
            top = level
        elif math.exp(level - top) <= 1 - practical_size:
            falls[shift], top = top, level
    return falls


def _match_text(match: Match, start: float) -> str:
    name = FACTS.get(match.fact, match.fact)
    if match.fact in ("kernel", "os", "filesystem_type", "container", "scheduler", "seed"):
        name = name.lower()
    when = f" on {format_date(match.day * DAY_S)}" if match.day != start // DAY_S else ""
    return f"the {name} went from {match.old} to {match.new}{when}"


def _when(row: dict[str, Any]) -> str:
    start, end, earliest, latest = (format_date(row[time]) for time in TIMES[:4])
    if row["gradual"]:
        weeks = counted(round((row["end"] - row["start"]) / DAY_S / 7), "week")
        return f"gradually over about {weeks}, from {start} to {end}"
    return f"on {start}" + (f" (or between {earliest} and {latest})" if earliest != latest else "")


def _describe(row: dict[str, Any], changed: list[Match], spell_start: float) -> str:
    fell = row["ratio"] < 1
    sign = -1 if fell else 1
    low, high = sorted(sign * (row[bound] - 1) for bound in ("ratio_low", "ratio_high"))
    text = (
        f"{row['probe']} on {row['system']} {'fell' if fell else 'rose'} "
        f"{percent(abs(row['ratio'] - 1))} (95 % interval {percent(low)} to {percent(high)}) "
        f"{_when(row)}"
    )
    if changed:
        text += f", when {listed([_match_text(match, row['start']) for match in changed])}"
    if not math.isclose(row["total_ratio"], row["ratio"]):
        text += f", which makes {percent(1 - row['total_ratio'])} with the small falls before it"
    if fell and row["returned"]:
        return f"{text}, which is a return to its level before {format_date(spell_start)}"
    if not math.isnan(row["stopped"]):
        return f"{text}, and the series stopped on {format_date(row['stopped'])}"
    if not row["lasting"]:
        return f"{text}, and {'recovered' if fell else 'fell back'} on {format_date(row['undone'])}"
    return f"{text}, and has not recovered" if fell else text


def _shifts(
    levels: Levels, dated: Levels, facts: Sequence[str], settings: Changes, practical_size: float
) -> Iterator[dict[str, Any]]:
    heights, moves = _moves(levels, dated)
    if not moves:
        return
    history = levels.history
    recorded = history.rows[facts].groupby(history.days).last()
    returns = _returns(heights, moves, practical_size)
    fell_from = _regressions(heights, returns, practical_size)
    for shift, move in moves.items():
        old, new = heights[shift - 1 : shift + 1]
        first, last = int(move.earliest // DAY_S), int(move.latest // DAY_S)
        near = first - settings.match_days, last + settings.match_days
        matches = (change_of(recorded[fact], *near, len(moves)) for fact in facts)
        # A decline's start is too vague for a change on some date to be a lead.
        changed = list(filter(None, matches)) if move.start == move.end else []
        undone = _undone_by(heights, shift, fell_from.get(shift, old), practical_size)
        row = vars(move) | {
            "system": history.system,
            "probe": history.probe,
            "ratio": math.exp(new - old),
            "provenance_change": "; ".join(f"{m.fact}: {m.old} -> {m.new}" for m in changed),
            "ratio_low": math.exp(new - old - move.half_width),
            "ratio_high": math.exp(new - old + move.half_width),
            "regression": shift in fell_from,
            "lasting": not (undone or levels.has_stopped),
            "stopped": history.times[-1] if levels.has_stopped and not undone else math.nan,
            "undone": moves[undone].end if undone else math.nan,
            "bytes_per_s_before": math.exp(old),
            "bytes_per_s_after": math.exp(new),
            "total_ratio": math.exp(new - fell_from.get(shift, old)),
            "gradual": move.end > move.start,
            "returned": shift in returns,
        }
        yield row | {"description": _describe(row, changed, moves[returns.get(shift, shift)].start)}


def noted_spans(shifts: pd.DataFrame, settings: Changes) -> list[tuple[str, float, float]]:
    """Return for each shift where a note would meet it: as near as a change in provenance."""
    reach_s = settings.match_days * DAY_S
    last = np.maximum(shifts["latest"], shifts["end"])
    return list(zip(shifts["system"], shifts["earliest"] - reach_s, last + reach_s, strict=True))


def change_table(
    probes: list[Levels],
    facts: Sequence[str],
    settings: Changes,
    practical_size: float,
    incomplete: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return every shift. The `incomplete` observations only help to date them."""
    rows: list[dict[str, Any]] = []
    further = {} if incomplete is None else dict(iter(incomplete.groupby(SERIES)))
    for probe in probes:
        own = further.get((probe.history.system, probe.history.probe))
        dated = probe if own is None else probe.with_rows(own)
        rows += _shifts(probe, dated, facts, settings, practical_size)
    flags = dict.fromkeys(("regression", "lasting", "gradual", "returned"), bool)
    table = pd.DataFrame(rows, columns=columns_of("changes")).astype(flags)
    if rows:
        firsts = pd.concat([probe.history.rows[:1] for probe in probes])
        table = in_own_units(table, firsts, ["bytes_per_s_before", "bytes_per_s_after"])
    return table.assign(event=event_numbers(table))
