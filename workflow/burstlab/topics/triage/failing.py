"""The parts that failed in a triage, each cause once."""

import errno
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from burstlab.base.units import format_duration, some_of
from burstlab.formats.unusable import HANGS
from burstlab.search.failures import Failure
from burstlab.search.parts import NODE, SERVER, TARGET
from burstlab.search.results import READ, SMALL, WRITE
from burstlab.topics.triage.replay import Triage
from burstlab.topics.triage.suspect import FAILS, STALLS, SYSTEM, Suspect, direction_of

_DOING = {WRITE: "a write", READ: "a read", SMALL: "writing a small file"}
_STEPS = {
    TARGET: "Read the log of the machine that serves it, and keep new files off it",
    SERVER: "See whether it is up, and read its log",
    NODE: "Drain it, and read its kernel log",
    SYSTEM: "Check what all parts share: the metadata server and the network",
}
_AFTER_ERROR = {
    os.strerror(errno.EDQUOT): "That is your own quota, and no fault: free some of it",
    os.strerror(errno.ENOSPC): "Free some space or inodes",
}


def _suspect(triage: Triage, kind: str, name: str, failures: Sequence[Failure]) -> Suspect:
    first, errors = min(failures, key=lambda own: own.start), dict(triage.search.get("errors", ()))
    hosts = sorted({triage.evidence.hosts[own.client] for own in failures})
    targets = sorted({own.target for own in failures} - {""})
    stuck = not {own.target for own in failures}.isdisjoint(triage.search.get("unanswered", ()))
    what = _DOING[first.operation]
    what += f" on {some_of(targets, 3)}" if kind != TARGET and targets else ""
    what += f" from node {some_of(hosts, 3)}" if kind != NODE else ""
    if error := next((errors.get(own.target, "an error") for own in failures if own.is_error), ""):
        problem, words = FAILS, f"{what} failed: {error}"
    elif stuck or "unanswered" not in triage.search:
        waited = format_duration(triage.end - first.start)
        problem, words = FAILS, f"it hangs: {what} had not finished after {waited}"
    else:
        waited = format_duration(max(own.seconds for own in failures))
        problem, words = STALLS, f"{what} took over {waited}, and finished later"
    seen = first.start, triage.end if stuck else max(own.start for own in failures)
    severity = "act" if problem == FAILS and error != os.strerror(errno.EDQUOT) else "watch"
    direction = direction_of({own.operation for own in failures})
    step = _AFTER_ERROR.get(error, _STEPS[kind])
    return Suspect(kind, name, problem, words, step, seen, severity, direction=direction)


def _blamed(triage: Triage) -> tuple[dict[str, list[Failure]], dict[int, list[Failure]]]:
    """Return the failures by target and by client, with those that have still not returned."""
    failures = triage.evidence.failures
    of_targets, of_clients = dict(failures.of_targets), dict(failures.of_clients)
    for own in (*failures.unexplained, *(() if failures.of_everything else failures.open)):
        if own.target not in triage.search.get("unanswered", ()):
            continue
        if triage.evidence.has_nodes and failures.works_for_others(own):
            of_clients.setdefault(own.client, [own])
        else:
            of_targets.setdefault(own.target, [own])
    return of_targets, of_clients


def _of_parts(triage: Triage, of_targets: dict[str, list[Failure]]) -> Iterator[Suspect]:
    """Yield a server in place of its targets, if all of them failed."""
    served = Counter(target.server for target in triage.evidence.targets.values())
    for server, count in Counter(triage.targets[name].server for name in of_targets).items():
        if server and count == served[server] > 1:
            names = [name for name in of_targets if triage.targets[name].server == server]
            every = [failure for name in names for failure in of_targets.pop(name)]
            suspect = _suspect(triage, SERVER, server, every)
            yield replace(suspect, evidence=f"{suspect.evidence}; that is all of its targets")
    for name, failures in of_targets.items():
        yield _suspect(triage, TARGET, name, failures)


def failed(triage: Triage) -> Iterator[Suspect]:
    """What fails on most targets, or from every node, is the fault of none of them."""
    evidence, system = triage.evidence, triage.run.header.system
    of_targets, of_clients = _blamed(triage)
    shared = list(evidence.failures.of_everything)
    if len(of_clients) == len(evidence.hosts):
        shared += [own for client in list(of_clients) for own in of_clients.pop(client)]
    # One that fails in another way than the rest has a cause of its own.
    errors, by_error = dict(triage.search.get("errors", ())), defaultdict(list)
    for name in of_targets:
        by_error[errors.get(name)].append(name)
    for names in by_error.values():
        servers = {triage.targets[name].server or name for name in names if name}
        if "" in names or (len(servers) > 1 and 2 * len(names) > len(evidence.targets)):
            shared += [own for name in names for own in of_targets.pop(name)]
    if shared := [own for own in shared if own.target not in of_targets]:
        suspect = _suspect(triage, SYSTEM, system, shared)
        then = "; nothing worked after that" if evidence.failures.open else ""
        yield replace(suspect, evidence=suspect.evidence + then)
    yield from _of_parts(triage, of_targets)
    for client, failures in of_clients.items():
        yield _suspect(triage, NODE, evidence.hosts[client], failures)
    for target in triage.targets.values():
        if target.unusable.startswith(HANGS):
            words, seen = f"it hangs: it {target.unusable}", (triage.start, triage.start)
            yield Suspect(TARGET, target.name, FAILS, words, _STEPS[TARGET], seen, "act")
