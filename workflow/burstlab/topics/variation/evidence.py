"""The words for a suspect: what was seen, when, and what to do about it."""

import math

import pandas as pd

from burstlab.base.units import (
    DAY_S,
    counted,
    format_date,
    format_duration,
    format_time,
    percent,
    to_the_minute,
)
from burstlab.stats.grouping import Floats
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.spells import LONGEST_LOAD_S
from burstlab.stats.wording import effect_of
from burstlab.topics.variation.problems import Problem, Sign
from burstlab.topics.variation.verdicts import View

CHECKS = {
    "target": (
        "Check its disks for a rebuild or errors, and how full it is. Keep new files off it until "
        "then"
    ),
    "server": "Check its network links, its load, and whether it serves a partner's targets",
    "node": "Drain it, and check its network link and its file system client",
}
READ_THE_LOGS = {
    "target": "Read its server's log for those times, and keep new files off it",
    "server": "Read its log for those times, and check its network links",
    "node": "Drain it, and read its kernel log for those times",
}
LOOK = {
    "target": "See who else used it then, and read its controller's log",
    "server": "See who else used it then, and read its log",
    "node": "Read its kernel log for those times",
}
AFTERWARDS = "It is over. Read the logs for those days, so that it does not come back"
REBALANCE = "Rebalance: move files off it with lfs_migrate, and keep new ones off it until then"
NAME_CLASSES = "name the classes in analysis.components.classes"
_FULLER = 0.1


def bandwidth(view: View) -> str:
    what = "read bandwidth" if view.direction == "read" else "bandwidth"
    return f"{what} under load" if view.loaded else what


def dates(starts: Floats, ongoing: bool = False) -> str:
    """Such as `from 2026-03-02 to 2026-03-08`. Less than two days get their hours."""
    first, last = (format_date(moment) for moment in (starts.min(), starts.max()))
    if starts.max() - starts.min() < 2 * DAY_S:
        first, last = (f"{to_the_minute(format_time(t))} UTC" for t in (starts.min(), starts.max()))
    if ongoing:
        return f"since {first}"
    return f"at {first}" if first == last else f"from {first.removesuffix(' UTC')} to {last}"


def when(sign: Sign, start: Floats) -> str:
    ongoing = sign.problem in (Problem.SLOW_LATELY, Problem.SLOW_NOW, Problem.SLOW)
    return dates(start[sign.low["job"]], ongoing)


def recovery_of(row: pd.Series) -> str:
    return f"it has since recovered: its latest jobs are at {effect_of(row, 'recovered_')}"


def of_part(row: pd.Series, sign: Sign, view: View, start: Floats, lasting: bool) -> str:
    """What a part showed. `row` has its verdict, and `start` is each job's."""
    starts, low = start[sign.low["job"]], len(sign.low)
    against = f"{bandwidth(view)} was {percent(math.expm1(sign.level), '+')} against its peers"
    of_jobs = f"in {low} of {counted(sign.jobs, 'job')}, {dates(starts)}"
    if sign.problem == Problem.SLOW:
        words = f"{against} {of_jobs}"
        if lasting:
            words = f"{bandwidth(view)} is {effect_of(row)} against its peers"
            if low < 0.8 * sign.jobs:
                words += f"; it was slow {of_jobs}"
        if row["recovered_jobs"] > 0:
            words += f"; {recovery_of(row)}"
        if not sign.spread and sign.jobs >= MIN_JOBS:
            span = format_duration(starts.max() - starts.min())
            words += f", but those jobs span only {span}, so other users could be the cause"
        return words
    if sign.problem == Problem.STALLS:
        bursts = "reads" if view.direction == "read" else "bursts"
        return f"some {bursts} took {math.exp(-sign.level):.0f} times as long as usual, {of_jobs}"
    if sign.problem == Problem.INTERMITTENT:
        return f"{against} {of_jobs}, and as usual in between"
    if sign.problem == Problem.EPISODE:
        return f"{against} in {counted(low, 'job')} {dates(starts)}; it has been well since"
    last = "last job" if low == 1 else f"last {low} jobs"
    return f"{against} in its {last}, {when(sign, start)}, and not before"


def fuller(own: float, of_all: pd.Series) -> str:
    if not own - (usual := of_all.dropna().median()) >= _FULLER:
        return ""
    return f"it is {percent(own)} full, where most targets are {percent(usual)} full"


def after_one_long_job(step: str, starts: Floats) -> str:
    """Put a look for one long job first, if that could have loaded a part at all the `starts`."""
    if (span := starts.max() - starts.min()) > LONGEST_LOAD_S:
        return step
    return f"Rule out one user's job that loaded it for all {format_duration(span)}. {step}"


def what_would_settle(sign: Sign, view: View) -> str:
    if not sign.spread:
        hours = math.ceil(view.spacing_s / 3600) + 1
        return f"measure it in {MIN_JOBS} more jobs, {hours} hours apart (scheduler.spacing)"
    if sign.problem in (Problem.INTERMITTENT, Problem.STALLS):
        return f"measure it in about {sign.jobs} more jobs"
    return f"measure it in {MIN_JOBS} more jobs, on different days"


def for_group(kind: str, always: bool) -> str:
    shared = "a switch or a controller" if kind == "server" else "a rack's switch or uplink"
    if not always:
        return f"Check for a failover between them, and what they share, such as {shared}"
    return f"Check what they share, such as {shared}. If they are older hardware, {NAME_CLASSES}"
