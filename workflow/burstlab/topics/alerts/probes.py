"""The outages of probes, and of a file system as a whole."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, counted
from burstlab.bursts.selection import as_asked
from burstlab.results.rates import rate_of
from burstlab.stats.piecewise import ranges_of
from burstlab.topics.alerts.bursts import Bursts
from burstlab.topics.alerts.spells import OCCASIONS, USUAL_RESULTS, Result, Spell, Watch
from burstlab.topics.alerts.tail import Tail
from burstlab.topics.alerts.wording import PROBE, WHOLE

_FEWEST_RESULTS = 3
"""Before a series has a usual level."""
_LONG_RESULTS = 14
_FAR_FOR_A_DAY, _FAR_FOR_MANY = math.log(0.25), math.log(0.3)
"""A day this low is an outage, however wild the history. Several results make its level surer."""
_MOST = 0.7
"""Well over half, which may be the bursts of one node."""
_COLUMNS = ["system", "probe", "series", "job", "day", "start", "log", "reason", "broad"]
"""A `probe` may have several `series`, each with its own usual level. `log` is that of the
bandwidth, and NaN for a failure. A `broad` result is one that no single part can pull down."""
EVIDENCE_ONLY = "daily "
"""Starts the names of the daily probes' bursts, which would only repeat the probes."""

Cause = Callable[[Result], int | None]
"""Gives the number of a part's outage that would account for a poor result."""


def observed(observations: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Return the results of daily probes, workloads and imported histories."""
    rows = observations.reindex(columns=[*{*observations, "experiment", "day", "job"}])
    rows = rows[rows["experiment"].isna() & (rows["status"] != "missed")]
    start, own = epoch_seconds(rows["start"]), rows["day"].notna()
    failures = daily[daily["status"] == "failed"]
    reasons = dict(zip(failures["day"] + failures["probe"], failures["reason"], strict=True))
    rows = rows.assign(
        probe=as_asked(rows["probe"]).where(own, rows["probe"]),
        series=rows["probe"],
        start=start,
        job=rows["job"].astype(object).where(own & rows["job"].notna(), start // 3600),
        day=(epoch_seconds(rows["day"]) // DAY_S).fillna(start // DAY_S),
        log=np.log(rate_of(rows).where(lambda rates: rates > 0)),
        reason=(rows["day"].astype("str") + rows["probe"].astype("str")).map(reasons.get),
        broad=False,
    )
    return rows[_COLUMNS]


def _cells(rows: pd.DataFrame) -> pd.DataFrame:
    groups = rows.assign(failed=rows["log"].isna()).groupby(["job", "setting", "hardware"])
    cells = groups.agg(failed=("failed", "mean"), errno=("errno", "max"))
    first, last = groups["target"].min(), groups["target"].max()
    return cells.assign(log=groups["log"].quantile(_MOST), several=(first != last) | (last < 0))


def repeated(bursts: Bursts) -> pd.DataFrame:
    """Return what most of a job's bursts stayed below, in each setting of each experiment."""
    cells = pd.concat(map(_cells, ranges_of(bursts.rows, "job"))).reset_index()
    cells = cells.join(bursts.settings, on="setting").join(bursts.jobs, on="job")
    is_daily = cells["experiment"] == "daily"
    names = cells["experiment"].astype("str") + "_" + cells["direction"].astype("str")
    return cells.assign(
        probe=names.mask(is_daily, EVIDENCE_ONLY + cells["direction"].astype("str")),
        series=cells.groupby(["setting", "hardware"]).ngroup(),
        day=cells["start"] // DAY_S,
        log=cells["log"].where(cells["failed"] <= _MOST).astype(float),
        reason=[os.strerror(number) if number else None for number in cells["errno"]],
        broad=cells["plain"] & cells["several"],
    ).query("not chosen and (broad or experiment != 'daily')")[_COLUMNS]


def _by_job(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each series and job, with `member` for its probe and `cell` for both."""
    rows = rows.assign(
        member=pd.factorize(rows["probe"], sort=True)[0],
        series=rows.groupby(["probe", "series"], sort=False).ngroup(),
        failed=rows["log"].isna(),
    )
    rows = rows.assign(cell=rows.groupby(["member", "job"], sort=False).ngroup())
    rows = rows.assign(start=rows.groupby("cell")["start"].transform("min"))
    firsts = {name: (name, "first") for name in ("member", "start", "day", "reason")}
    cells = rows.groupby(["cell", "series"], as_index=False).agg(
        **firsts, log=("log", "median"), failed=("failed", "mean")
    )
    cells["log"] = cells["log"].where(cells["failed"] <= 0.5)
    return cells.sort_values(["day", "start", "cell"], kind="stable")


def _result(start: float, dips: list[tuple[float, float]], reason: object) -> Result | None:
    """Sum up the dips of one job or day, each with its `log`. Most have to be low, or to fail."""
    timed = sorted(dip for dip in dips if not math.isnan(dip[1]))
    if 2 * len(timed) < len(dips):
        return Result(start, math.nan, evidence=reason if isinstance(reason, str) else "")
    if not (timed := sorted(dip for dip in timed if not math.isnan(dip[0]))):
        return None
    level, log = timed[len(timed) // 2]
    return Result(start, level, level, math.exp(log))


class _System:
    """Follows the probes of one file system, each by itself and all together day by day."""

    def __init__(self, below: float, probes: int, cause_of: Cause) -> None:
        self.probes, self.whole, self._cause_of = Watch(below), Watch(below), cause_of
        self.side_effects: dict[tuple[int, int], list[Result]] = defaultdict(list)
        """By their cause and their probe."""
        family = Tail(self.probes.limit)
        self._tails = [Tail(self.probes.limit, family) for _ in range(probes)]
        self._tail = Tail(self.whole.limit)
        self._latest: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=USUAL_RESULTS))
        self._today: list[Result] = []
        self._a_day: deque[int] = deque(maxlen=USUAL_RESULTS)
        self._lasting: dict[int, Spell] = {}

    @property
    def _a_year(self) -> float:
        return 365 * median(self._a_day or [1])

    def _dip(self, series: int, log: float) -> float:
        latest = self._latest[series]
        return log - median(latest) if len(latest) >= _FEWEST_RESULTS else math.nan

    def _take(self, member: int, result: Result) -> bool:
        """Return whether the result is one of the probe's usual state."""
        cause = self._cause_of(result) if self.probes.is_low(result) else None
        if cause is None:
            # A probe that has long been slow by itself says nothing about today's file system.
            spell = self.probes.current.get(member)
            if self.whole.current or not spell or len(spell.results) < _LONG_RESULTS:
                self._today.append(result)
            return self.probes.take(member, result, self._tails[member], self._a_year)
        self.side_effects[cause, member].append(result)
        self._today.append(Result(result.start, 0.0))
        self.probes.not_low(member, Result(result.start, math.inf), self._tails[member])
        return False

    def see(self, member: int, start: float, logs: dict[int, float], reason: object) -> None:
        dips, is_usual = [(self._dip(series, log), log) for series, log in logs.items()], True
        if result := _result(start, dips, reason):
            is_usual = self._take(member, result)
        elif (spell := self.probes.current.get(member)) and spell.results[-1].failed:
            # It works again, although there is nothing yet to hold it against.
            self.probes.not_low(member, Result(start, math.inf), self._tails[member])
        for (series, log), (dip, _) in zip(logs.items(), dips, strict=True):
            if not math.isnan(log) and (is_usual or math.isnan(dip)):
                self._latest[series].append(log)

    def _end_together(self) -> None:
        """On the day that most probes recover, one of them is often slow by chance."""
        ended = [spell.results[0].start for spell in self._lasting.values() if spell.over]
        if len(ended) > len(self._lasting) / 2:
            for member, spell in self._lasting.items():
                if not spell.over and (spell.noticed or 0) > min(ended) - 2 * DAY_S:
                    self.probes.end_unless_rare(member, self._tails[member], self._a_year)
        current = self.probes.current.items()
        self._lasting = {member: spell for member, spell in current if spell.noticed is not None}

    def end_day(self) -> None:
        today, self._today = self._today, []
        if not today:
            return
        self._end_together()
        self._a_day.append(len(today))
        timed = sorted(result.level for result in today if not result.failed)
        # The first few results of a day do not speak for it, and failures are told probe by probe.
        if 2 * len(timed) < max(median(self._a_day), len(today)):
            return
        level = timed[len(timed) // 2]
        low = sum(each < self.whole.limit for each in timed)
        far = _FAR_FOR_MANY if len(timed) >= OCCASIONS else _FAR_FOR_A_DAY
        result = Result(
            min(result.start for result in today),
            level,
            level,
            is_far=level <= far,
            evidence=f"{low:,} of a day's {counted(len(today), 'result')} that slow",
        )
        self.whole.take(0, result, self._tail, 365)


def probe_spells(
    rows: pd.DataFrame, below: float, cause_of: Cause = lambda result: None
) -> Iterator[tuple[str, str, Spell, int | None]]:
    """Yield the kind, name and spell of each outage in one file system's `rows`, and any cause."""
    if not (names := sorted(rows["probe"].unique())):
        return
    system, today = _System(below, len(names), cause_of), None
    cells: dict[int, tuple[int, float, float, dict[int, float], object]] = {}
    for row in _by_job(rows).itertuples(index=False):
        cell = cells.setdefault(row.cell, (row.member, row.day, row.start, {}, row.reason))
        cell[3][row.series] = row.log
    for member, day, start, logs, reason in cells.values():
        if day != today:
            system.end_day()
        today = day
        system.see(member, start, logs, reason)
    system.end_day()
    yield from ((PROBE, names[member], spell, None) for member, spell in system.probes.outages)
    yield from ((WHOLE, "", spell, None) for _, spell in system.whole.outages)
    for (cause, member), results in system.side_effects.items():
        yield PROBE, names[member], Spell(results, noticed=results[0].start), cause
