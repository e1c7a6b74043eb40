"""Whether speed follows the hour or the weekday (Xie et al. 2020, section 5.6).

Each job counts once, however many pairs it has. The jobs of one day share that day's load, and the
days of one week that week's, so errors are taken over days for hours and over weeks for weekdays.
Only times within seven such days or weeks of each other are compared: a slow month is no pattern.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.units import counted, percent
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import LAYOUT, counted_writes
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import contrasts, grouping
from burstlab.stats.grouping import Floats, Ints
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.wording import change_in
from burstlab.topics.variation.calendar_doubts import with_doubts
from burstlab.topics.variation.score_file import read_scores

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
INSTANCE_COLUMNS = [*EQUIVALENT, *LAYOUT, "job", "start", "counted", "median_pair_bytes_per_s"]
_STRATUM = 7


def _hours(first: int, length: int) -> str:
    return f"from {first:02d}:00 to {(first + length) % 24:02d}:00"


def _days(first: int, length: int) -> str:
    first_day, last_day = WEEKDAYS[first], WEEKDAYS[(first + length - 1) % 7]
    if length > 2:
        return f"from {first_day} to {last_day}"
    return f"on {first_day}s" if length == 1 else f"on {first_day}s and {last_day}s"


@dataclass(frozen=True)
class Cycle:
    key: str
    slots: int
    lengths: tuple[int, ...]
    """Of the stretches that are tested. A `no` rules out all that are as long as the second."""
    period: str
    """What the slots make up. The jobs of one such day or week are a cluster."""
    least_clusters: int
    describe: Callable[[int, int], str]
    shortest: str
    spacing: str
    least_jobs: int
    """So many jobs, that far apart, are enough to test every stretch."""


_THREE_HOURS = "stretch of three hours or more"
HOURS = Cycle("hour_of_day", 24, (1, 3, 6, 8, 12), "day", MIN_JOBS, _hours, _THREE_HOURS, "7h", 50)
DAYS = Cycle("day_of_week", 7, (2, 1, 3), "week", 4, _days, "weekday", "25h", 50)


def local_times(start: pd.Series, timezone: str) -> pd.DataFrame:
    """The local hour, weekday, day and week of each ISO 8601 time."""
    local = pd.to_datetime(start, utc=True, format="ISO8601").dt.tz_convert(timezone)
    day = local.dt.tz_localize(None).to_numpy("datetime64[D]").astype(int)
    hour, weekday = local.dt.hour, local.dt.day_of_week
    week = (day - weekday) // 7
    return pd.DataFrame({HOURS.key: hour, DAYS.key: weekday, "day": day, "week": week})


def _cells(instances: pd.DataFrame, times: pd.DataFrame, cycle: Cycle) -> pd.DataFrame:
    """The median pair of each job's like instances in each slot, against those of the study.

    Hours are held against hours of the same kind of day, and days against days at the same kind of
    hour, so that one pattern cannot pose as the other.
    """
    rows = counted_writes(instances).join(times).dropna(subset="median_pair_bytes_per_s")
    other = rows[DAYS.key] >= 5 if cycle is HOURS else rows[HOURS.key].between(6, 21)
    rows = rows.assign(level=np.log(rows["median_pair_bytes_per_s"].astype(float)), other=other)
    rows["alike"] = rows.groupby([*EQUIVALENT, *LAYOUT, "other"], dropna=False).ngroup()
    by_cell = rows.groupby(["job", cycle.period, cycle.key, "alike"])
    cells = by_cell.agg(level=("level", "median"), date=("day", "mean")).reset_index()
    # What only one job measured can only equal itself.
    cells = cells[cells.groupby("alike")["job"].transform("nunique") > 1]
    # A job that runs past midnight stays with the day on which it began.
    began = cells.groupby("job")[cycle.period].transform("min")
    cluster = pd.factorize(began, sort=True)[0]
    strata = max(len(set(cluster)) // _STRATUM, 1)
    return cells.assign(
        slot=cells[cycle.key],
        cluster=cluster,
        stratum=cluster * strata // (cluster.max(initial=0) + 1),
        weight=1 / cells.groupby("job")["level"].transform("size"),
        job=pd.factorize(cells["job"])[0],
    )


def _windows(cells: pd.DataFrame, cycle: Cycle) -> pd.DataFrame:
    level, slot, weight = (cells[name].to_numpy() for name in ("level", "slot", "weight"))
    cluster, stratum, job, alike = cells[["cluster", "stratum", "job", "alike"]].to_numpy(int).T

    def centred(values: Floats) -> Floats:
        return np.asarray(values - grouping.means(values, alike, weights=weight)[alike])

    # Under a steady fall, every Sunday is slower than its Monday. Within a day that is negligible.
    date = centred(cells["date"].to_numpy(float)) * (cycle is DAYS)
    date -= grouping.means(date, stratum, weights=weight)[stratum]

    def detrended(values: Floats) -> Floats:
        products, squares = (np.bincount(stratum, weight * date * y) for y in (values, date))
        return np.asarray(values - date * (products / np.maximum(squares, 1e-9))[stratum])

    def distinct(numbers: Ints) -> int:
        return int(np.count_nonzero(np.bincount(numbers)))

    level, tests = detrended(centred(level)), []
    for length, first in product(cycle.lengths, range(cycle.slots)):
        inside = (slot - first) % cycle.slots < length
        mixed = grouping.varies(inside, stratum) & grouping.varies(inside, alike)
        sides = [inside & mixed, ~inside & mixed]
        clusters, jobs = (min(distinct(unit[side]) for side in sides) for unit in (cluster, job))
        if clusters < cycle.least_clusters or jobs < MIN_JOBS:
            continue
        # If the stretch mostly had writes of its own kind, this would test only its edges.
        x, share = centred(1.0 * inside), np.average(inside, weights=weight)
        if np.average(x**2, weights=weight) >= share * (1 - share) / 2:
            slope = contrasts.slope(level, detrended(x), weight, cluster, stratum)
            dof = min(clusters - 1, cluster.max() - stratum.max() - 1 + (cycle is DAYS))
            row = {"cycle": cycle.key, "first": first, "length": length, "share": share}
            row["label"] = cycle.describe(first, length)
            tests.append((row, (*slope, dof, distinct(job[inside]))))
    return contrasts.ratio_table(tests, columns_of("calendar_tests"))


def study_cycle(
    instances: pd.DataFrame, times: pd.DataFrame, pairs: pd.DataFrame, cycle: Cycle, timezone: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each hour or weekday, and one for each stretch that could be tested.

    `pairs` has the `instance` and `peb` of each write.
    """
    cells = _cells(instances, times, cycle)
    windows = _windows(cells, cycle)
    scores = pairs["peb"].groupby(times[cycle.key].to_numpy(np.int8)[pairs["instance"]])
    slots = scores.agg(pairs="count", peb_median="median", peb_mean="mean")
    slots = slots.reindex(range(cycle.slots))
    single = windows[windows["length"] == 1].set_index("first")
    slots = slots.join(single[["ratio", "ratio_low", "ratio_high"]]).assign(
        cycle=cycle.key,
        slot=range(cycle.slots),
        label=[f"{hour:02d}:00" for hour in range(24)] if cycle is HOURS else WEEKDAYS,
        timezone=timezone,
        jobs=cells.groupby("slot")["job"].nunique(),
    )
    slots[["jobs", "pairs"]] = slots[["jobs", "pairs"]].fillna(0).astype(int)
    return slots[columns_of("calendar")], windows


def _needs(still_open: pd.DataFrame, cycle: Cycle, practical_size: float) -> str:
    """What would test every stretch and decide these. More jobs at the same times would not."""
    jobs = f"{cycle.least_jobs} jobs or more"
    if len(still_open):
        # A row counts only the jobs inside its stretch.
        overall = still_open.assign(jobs=(still_open["jobs"] / still_open["share"]).round())
        more = max(contrasts.jobs_to_decide(overall, practical_size), cycle.least_jobs)
        jobs = f"about {counted(more, 'job')}"
    return (
        f"add {jobs} of one experiment, at every time of the {cycle.period} "
        f"(`scheduler.spacing: {cycle.spacing}`)"
    )


def judge(windows: pd.DataFrame, cycle: Cycle, timezone: str, practical_size: float) -> Finding:
    spread = _needs(windows[:0], cycle, practical_size)
    if windows.empty:
        enough = f"{counted(MIN_JOBS, 'job')} on {counted(cycle.least_clusters, cycle.period)}"
        sentence = f"no two parts of the {cycle.period} each have comparable writes from {enough}"
        return answer(Verdict.UNKNOWN, sentence, spread)

    def about(row: pd.Series, verdict: Verdict, lead: str, needs: str = "") -> Finding:
        when = f"{row['label']} ({timezone})"
        figure = f"{when}, the median pair's bandwidth is {change_in(row)} against other times"
        finding = answer(verdict, f"{lead} {figure}", needs)
        return finding.with_figure(row["ratio"], row["ratio_low"], row["ratio_high"])

    windows = contrasts.with_verdicts(windows, practical_size)
    logs, shown = windows["log_ratio"], windows["shown"]
    if shown.any():
        # The stretch that explains the most; of one and its complement, the slow one.
        explained = logs**2 * windows["share"] * (1 - windows["share"])
        best = windows.loc[(explained - 1e-9 * logs)[shown].idxmax()]
        change = f"{percent(abs(best['ratio'] - 1))} {'faster' if best['ratio'] > 1 else 'slower'}"
        finding = about(best, Verdict.YES, f"speed follows the {cycle.period}:")
        return finding.headed(f"Writes are {change} {best['label']}")
    wide = windows[windows["length"] >= cycle.lengths[1]]
    covered = len(wide) == cycle.slots * sum(length >= cycle.lengths[1] for length in cycle.lengths)
    if covered and wide["ruled_out"].all():
        largest = contrasts.with_own_interval(wide.loc[wide["log_ratio"].abs().idxmax()])
        lead = f"no {cycle.shortest} differs by {percent(practical_size)}: at most,"
        return about(largest, Verdict.NO, lead)
    if (still_open := windows[~windows["ruled_out"]]).empty:
        sentence = f"no pattern is seen, but parts of the {cycle.period} have too few jobs"
        return answer(Verdict.UNKNOWN, sentence, spread)
    needs = _needs(wide[~wide["ruled_out"]], cycle, practical_size)
    clearest = still_open.loc[still_open["margin"].idxmax()]
    return about(clearest, Verdict.UNKNOWN, "a pattern is neither shown nor ruled out:", needs)


def run(
    scores: Path,
    instances: Path,
    provenance: Path,
    slots: Path,
    tests: Path,
    hours: Path,
    days: Path,
    practical_size: float,
    timezone: str | None,
) -> None:
    zone = timezone or json.loads(provenance.read_text())["timezone"] or "UTC"
    rows = read_table(instances, INSTANCE_COLUMNS)
    times = local_times(rows["start"], zone)
    pairs = read_scores(scores, "instance", "peb", "write").pairs
    writes = pairs[pairs["write"]]
    hour_slots, hour_tests = study_cycle(rows, times, writes, HOURS, zone)
    day_slots, day_tests = study_cycle(rows, times, writes, DAYS, zone)
    write_table(slots, pd.concat([hour_slots, day_slots]))
    write_table(tests, pd.concat([hour_tests, day_tests]))
    for cycle, windows, parts, path in (
        (HOURS, hour_tests, times[HOURS.key] // 6, hours),
        (DAYS, day_tests, times[DAYS.key], days),
    ):
        finding = judge(windows, cycle, zone, practical_size)
        with_doubts(finding, rows, parts, times["day"], cycle.period).write(path)
