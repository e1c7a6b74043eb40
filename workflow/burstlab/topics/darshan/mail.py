"""The call list's advice: a mail to the user, who knows neither Darshan nor burstlab."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from burstlab.base.units import format_date, format_seconds, listed, percent, some_of
from burstlab.results.pseudonyms import is_pseudonym
from burstlab.topics.darshan.mail_points import point
from burstlab.topics.darshan.parts import Part, by_harm, saving_of
from burstlab.topics.darshan.patterns import HARMS
from burstlab.topics.darshan.wording import hours, quoted

_MOST_POINTS, _LEAST_POINT = 3, 0.1
"""A point is made if it could save that share of what the first could."""
_LITTLE_HOURS = 1


class Call(NamedTuple):
    """All the jobs of one user and program, and the hours that they could save."""

    program: str
    job_ids: list[str]
    logs: int
    saving: float
    measured: float
    unit: str
    rough: bool
    """Whether any of their nodes were estimated."""


def _could_save_s(parts: list[Part]) -> float:
    return sum(part.could_save_s for part in parts)


def weightiest_first(parts: list[Part]) -> list[list[Part]]:
    """Return the parts of each harm, and within it the largest first."""
    harms = by_harm(sorted(parts, key=lambda part: -part.could_save_s))
    return sorted(
        (harms[harm] for harm in HARMS if harm in harms), key=lambda own: -_could_save_s(own)
    )


def _opening(call: Call, job: Any) -> Iterator[str]:
    # A pseudonym would mean nothing to the user, who knows the program by its job.
    is_named = call.program != "unknown" and not is_pseudonym(call.program)
    program = f"your program {quoted(call.program)}" if is_named else "a program of yours"
    yield (
        "We keep statistics on how jobs use our file systems, and they suggest that "
        f"{program} could spend less time on its files."
    )
    size = "as one process" if job.nprocs == 1 else f"with {job.nprocs:,} processes"
    if job.nprocs > 1 and not math.isnan(job.nodes):
        about = "about " if job.nodes_from == "config" else ""
        size += " on one node" if job.nodes == 1 else f" on {about}{job.nodes:,.0f} nodes"
    run = f"In job {job.job}, on {format_date(job.start)}, "
    run += "one copy of it ran" if call.logs > len(call.job_ids) else "it ran"
    if math.isnan(job.run_s):
        in_io = format_seconds(job.time_slowest_s)
        yield f"{run} {size} until it was stopped, and spent {in_io} on files."
    else:
        in_io_s = min(job.time_slowest_s, job.run_s)
        yield (
            f"{run} for {format_seconds(job.run_s)} {size}, and spent {format_seconds(in_io_s)} "
            f"of that ({percent(in_io_s / job.run_s)}) on files."
        )
    if job.nprocs > 1:
        yield "The times are those of the process that took longest."


def _measured(parts: list[Part]) -> str:
    if not any(part.is_costed for part in parts):
        return ""
    _, saved, low, high = saving_of(parts)
    if low <= 0:
        return " Our own tests of such a change did not show a clear gain."
    return (
        f" Going by our own tests of such a change, it would save about {format_seconds(saved)} "
        f"({format_seconds(low)} to {format_seconds(high)})."
    )


def _gain(call: Call, job: Any, parts: list[Part], points: list[list[Part]]) -> Iterator[str]:
    saving = saving_of(parts)
    sure = call.measured >= 0.9 * call.saving and saving.measured_s >= 0.9 * saving.seconds
    reach = "about" if sure else "at most"
    sentence = f"In all, that run could save {reach} {format_seconds(saving.seconds)}"
    if (
        shown := saving_of([part for own in points for part in own]).seconds
    ) < 0.9 * saving.seconds:
        sentence += f", {format_seconds(shown)} of it in the above"
    if call.saving >= 0.01:
        total = f"{hours(call.saving)} {call.unit}"
        total += " (the number of nodes is our estimate)" if call.rough else ""
        runs = (
            f". Over the {call.logs:,} runs that we saw, it comes to {reach}"
            if call.logs > 1
            else ", or"
        )
        sentence += f"{runs} {total}"
    yield f"{sentence}."
    if sum(map(_could_save_s, points)) > 1.05 * shown:
        yield "The points overlap, so their times do not add up."
    if not sure and call.measured < 0.005 * call.saving:
        yield "That is all the time in these steps: we have not measured what a change wins back."
    elif not sure:
        yield "Where we have no tests to go by, this counts all the time in a step."
    if (mpiio_s := min(job.mpiio_time_slowest_s, job.run_s)) > 1.2 * job.time_slowest_s:
        yield (
            f"With the waiting inside MPI-IO, its I/O took {format_seconds(mpiio_s)}. That waiting "
            "is not counted here, and a change may shorten it too."
        )
    if call.saving < _LITTLE_HOURS:
        yield "All this matters only if you plan much larger runs, or many more."
    if job.status == "partial":
        yield "Our statistics missed some of this job's files."


def mail(call: Call, job: Any, parts: list[Part], mounts: Mapping[str, str]) -> str:
    """`job` is the log with the most to gain, and `parts` are its harms."""
    harms = weightiest_first(parts)
    least_s = _LEAST_POINT * _could_save_s(harms[0])
    points = [own for own in harms if _could_save_s(own) >= least_s][:_MOST_POINTS]
    paragraphs = ["Hello,", " ".join(_opening(call, job))]
    for number, own in enumerate(points, 1):
        mount = mounts.get(own[0].group.mount, "")
        is_hidden = any(map(is_pseudonym, mount.split("/")))
        is_named = mount.startswith("/") and mount != "/" and not is_hidden
        place = f" under {quoted(mount)}" if is_named else ""
        mark = f"{number}. " if len(points) > 1 else ""
        paragraphs.append(f"{mark}{point(job, own, place)}{_measured(own)}")
    paragraphs.append(" ".join(_gain(call, job, parts, points)))
    if len(others := call.job_ids[1:]) > 5:
        paragraphs[-1] += f" The other jobs are {some_of(others, 5)}."
    elif others:
        paragraphs[-1] += f" We also looked at job{'s' * (len(others) > 1)} {listed(others)}."
    paragraphs.append(
        "You know the program best, so please tell us if there is a reason for this. If you would "
        "like to try a change, we are glad to help, and to compare the runs afterwards."
    )
    return "\n\n".join([*paragraphs, "Kind regards"])
