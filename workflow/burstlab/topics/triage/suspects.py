"""A triage's suspects in order, and the words for those that are slow."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from burstlab.base.units import (
    DAY_S,
    counted,
    format_duration,
    format_rate,
    format_time,
    listed,
    percent,
    some_of,
    to_the_minute,
)
from burstlab.formats.plan import Target
from burstlab.machine.filesystems.lustre.client import is_silent
from burstlab.machine.topology.hosts import fold
from burstlab.search.diagnosis import Lead
from burstlab.search.parts import NODE, SERVER, TARGET
from burstlab.search.results import OPERATIONS, READ, SMALL, WRITE, View
from burstlab.telemetry.loaders import Load
from burstlab.topics.triage.failing import failed
from burstlab.topics.triage.history import Comparison
from burstlab.topics.triage.replay import Triage
from burstlab.topics.triage.suspect import FAILS, SLOW_NOW, SYSTEM, Suspect, direction_of

_NAMES = {WRITE: "writes", READ: "reads", SMALL: "small files"}
_APART_S, _LATELY_S = 4 * 3600, 7 * DAY_S
"""An earlier triage bears a lead out if it was at least and at most this long ago."""
_FULLER = 0.1
AGAIN = "Triage again in four hours: other users' load ends, and a fault does not"
_STEPS = {
    TARGET: "See who is using it. If nobody, check its disks for a rebuild or errors",
    SERVER: "See who is using it. If nobody, check its network links and its log",
    NODE: "Check its network link and its kernel log, and what else runs on it",
    SYSTEM: "See who is using the file system, and check the network that all servers share",
}


def state_of(triage: Triage, target: Target) -> str:
    """Return what the target says of itself; empty where targets have no state."""
    if target.unusable or not triage.lustre_name:
        return target.unusable
    refusal = dict(triage.search.get("errors", ())).get(target.name, "")
    if is_silent(replace(target, unusable=refusal)):
        return str(refusal).partition(" (")[0]
    if target.name in triage.search.get("unanswered", ()):
        return "no answer"
    return "degraded" if target.degraded else "active"


def _of_target(triage: Triage, suspect: Suspect) -> Suspect:
    if suspect.kind != TARGET or not (target := triage.targets.get(suspect.name)):
        return suspect
    state = state_of(triage, target)
    suspect = replace(suspect, server=target.server, fullness=target.fullness, state=state)
    fullness = [t.fullness for t in triage.targets.values() if t.fullness is not None]
    if suspect.problem == SLOW_NOW and target.degraded:
        words = f"{suspect.evidence}; it says that its RAID set is degraded"
        return replace(suspect, evidence=words, next_step="See how far its rebuild has got")
    if suspect.problem == SLOW_NOW and (target.fullness or 0) > median(fullness or [1]) + _FULLER:
        words = f"{suspect.evidence}; it is fuller than most ({percent(median(fullness))})"
        return replace(suspect, evidence=words, next_step=f"Rebalance it. {AGAIN}")
    return suspect


def _speeds(lead: Lead) -> str:
    levels = lead.levels()
    shares = (
        f"{_NAMES[key]} at {percent(math.exp(levels[key]))}" for key in OPERATIONS if key in levels
    )
    return f"{listed(list(shares))} of {'its' if len(lead.names) == 1 else 'their'} peers' speed"


def _looks(triage: Triage, lead: Lead) -> str:
    worst = min(lead.parts, key=lambda part: part.level / -part.bound)
    if len(targets := sorted({p.name for p in lead.parts if p.kind == TARGET})) > 1:
        return f"in {counted(len(targets), 'target')} ({some_of(targets, 4)})"
    first, last = worst.seen
    words = f"in {sum(worst.low)} of {len(worst.low)} looks over {format_duration(last - first)}"
    if worst.view == View.SERVER:
        return f"{words}, when its targets are loaded together"
    if lead.kind == TARGET and triage.evidence.has_nodes:
        clients = frozenset().union(*(look.clients for look in worst.looks))
        return f"{words} from {counted(len(clients), 'node')}"
    return words


def targets_of(triage: Triage, lead: Lead) -> list[str]:
    if lead.kind == SERVER:
        return [t.name for t in triage.evidence.targets.values() if t.server in lead.names]
    return list(lead.names) if lead.kind == TARGET else []


def _is_explained(lead: Lead, load: float) -> bool:
    """Whether other jobs moved at least half of what each target lacked."""
    parts = [part for part in lead.parts if part.operation != SMALL]
    lacking = [math.exp(p.looks[-1].log_rate) * math.expm1(-p.level) for p in parts]
    return bool(parts) and 2 * load >= median(lacking)


def _slow(
    triage: Triage, lead: Lead, before: Triage | None, loads: Mapping[str, Load]
) -> tuple[int, Suspect]:
    """Return its place, where 0 is first, and the suspect."""
    words, step, place = f"{_speeds(lead)}, {_looks(triage, lead)}", _STEPS[lead.kind], 1
    if not any(part.throughout for part in lead.parts):
        words += "; it was not slow in every look"
    if len(lead.names) > 1:
        step = "Find what they share. If it is older hardware, set analysis.components.classes"
    elif before and any(
        own.kind == lead.kind and lead.names[0] in own.names for own in before.leads
    ):
        words += f"; it was also slow at {to_the_minute(format_time(before.start))} UTC"
        place = 0
    else:
        step += f". {AGAIN}"
    known = [(loads[name], name) for name in targets_of(triage, lead) if name in loads]
    if known:
        load, name = max(known, key=lambda own: own[0].bytes_per_s)
        words += f"; {load.words()}" if len(known) == 1 else f"; on {name}, {load.words()}"
        if not load.caveats and _is_explained(lead, median(own.bytes_per_s for own, _ in known)):
            step, place = "Other jobs' load explains it; talk to their owners", 2
    many = len(lead.names) > 1
    return place, Suspect(
        *(lead.kind, fold(lead.names) if many else lead.names[0], SLOW_NOW, words, step, lead.seen),
        effect=math.expm1(lead.level),
        direction=direction_of(set(lead.levels())),
        members=";".join(lead.names) if many else "",
    )


def _slow_system(triage: Triage, compared: Sequence[Comparison]) -> Iterator[Suspect]:
    if slow := [comparison for comparison in compared if comparison.slow]:
        worst = min(slow, key=lambda comparison: comparison.ratio)
        words = (
            f"{worst.what} is {format_rate(worst.now)}, {percent(worst.ratio)} of the usual "
            f"{format_rate(worst.usual)} ({worst.source})"
        )
        yield Suspect(
            *(SYSTEM, triage.run.header.system, SLOW_NOW, words, _STEPS[SYSTEM]),
            seen=(triage.start, triage.end),
            effect=worst.ratio - 1,
            direction=direction_of({comparison.what.split()[0] for comparison in slow}),
        )


def suspects_of(
    triage: Triage,
    earlier: Sequence[Triage],
    compared: Sequence[Comparison],
    loads: Mapping[str, Load],
) -> list[Suspect]:
    """What fails comes first. A lead that an earlier triage had too comes before the others, and
    one that other jobs explain after them."""
    apart = (own for own in earlier if _APART_S <= triage.start - own.start <= _LATELY_S)
    before = max(apart, key=lambda own: own.start, default=None)
    failing = sorted(failed(triage), key=lambda suspect: suspect.problem != FAILS)
    named = {(suspect.kind, suspect.name) for suspect in failing}
    slow = sorted((_slow(triage, lead, before, loads) for lead in triage.leads), key=lambda s: s[0])
    rest = (*_slow_system(triage, compared), *(suspect for _, suspect in slow))
    suspects = [*failing, *(own for own in rest if (own.kind, own.name) not in named)]
    return [_of_target(triage, suspect) for suspect in suspects]


def next_command(triage: Triage, suspect: Suspect) -> str:
    """Return what to type about a suspect, and where; empty if no command would show more."""
    name = triage.lustre_name
    if suspect.kind == NODE and not suspect.members:
        return f"ssh {shlex.quote(suspect.name)} dmesg --ctime"
    if not name or suspect.members:
        return ""
    if suspect.problem != SLOW_NOW:
        return "lfs check servers"
    ost = suspect.name if suspect.kind == TARGET else "OST*"
    host = suspect.name if suspect.kind == SERVER else suspect.server
    parameter = shlex.quote(f"obdfilter.{name}-{ost}.job_stats")
    return f"lctl get_param {parameter}    # on {host or 'the servers'}"
