"""Which targets an adaptive survey visits together."""

import math
from collections import Counter
from collections.abc import Mapping
from random import Random

from burstlab.design.base import Site
from burstlab.formats.decisions import Outcome, Standing

_SWEEP_VISITS, _MOST_SWEEPS = 32, 4
"""A small pool is swept several times, since its scatter has to be known after one job."""
_CONTROL_VISITS = 16
_SEATS_PER_CONTROL = 3


def seats_in(pool: Site, most: int) -> int:
    """How many targets an instance has. Two on one server would share its link."""
    servers = pool.servers()
    apart = len(servers) if len(servers) > 1 and "" not in servers else len(pool.targets)
    return min(most, apart)


def _server_of(pool: Site) -> dict[str, str]:
    """A lone server is shared by all alike, so each target then stands for itself."""
    known = len(servers := pool.servers()) > 1 and "" not in servers
    return {target.name: target.server if known else target.name for target in pool.targets}


def _instances(pool: Site, visits: Mapping[str, int], seats: int, with_controls: bool) -> int:
    server_of, total = _server_of(pool), sum(visits.values())
    on_server: Counter[str] = Counter()
    for name, count in visits.items():
        on_server[server_of[name]] += count
    needed = [total / seats, *on_server.values()]
    if with_controls:
        for_leads = seats - math.ceil(seats / _SEATS_PER_CONTROL) or 1 - 1 / _SEATS_PER_CONTROL
        needed += [total / for_leads, (total + _CONTROL_VISITS) / seats]
    return math.ceil(max(needed))


def _deal(
    pool: Site,
    visits: Mapping[str, int],
    count: int,
    seats: int,
    controls: set[str],
    random: Random,
) -> list[list[str]]:
    """Deal the visits round `count` instances, a server at a time, and fill these up."""
    server_of = _server_of(pool)
    groups: list[list[str]] = [[] for _ in range(count)]
    by_server: dict[str, list[str]] = {}
    for name in pool.spread(random):
        by_server.setdefault(server_of[name], []).extend([name] * visits.get(name, 0))
    places: list[int] = []
    for names in by_server.values():
        # A fresh order in each pass, so that no two servers always meet.
        if len(places) < len(names):
            fresh = random.sample(range(count), count)
            taken = set(places)
            places += sorted(fresh, key=taken.__contains__) if places else fresh
        for name in names:
            groups[places.pop(0)].append(name)
    queue = sorted(pool.spread(random), key=lambda name: name not in controls)
    for group in groups:
        present = {server_of[name] for name in group}
        while len(group) < seats:
            name = next(name for name in queue if server_of[name] not in present)
            queue.remove(name)
            queue.insert(len(controls) - 1 if name in controls else len(queue), name)
            group.append(name)
            present.add(server_of[name])
    return groups


def _everyone(pool: Site) -> dict[str, int]:
    sweeps = min(math.ceil(_SWEEP_VISITS / len(pool.targets)), _MOST_SWEEPS)
    return {target.name: sweeps for target in pool.targets}


def sweep(pool: Site, seats: int, random: Random) -> list[list[str]]:
    """Seat every target."""
    visits = _everyone(pool)
    return _deal(pool, visits, _instances(pool, visits, seats, False), seats, set(), random)


def follow_up(
    pool: Site, seats: int, standing: Standing, rounds: int, random: Random
) -> list[list[str]] | None:
    """Seat the leads, and any new target, among controls. None if a sweep would cost no more."""
    names = {target.name for target in pool.targets}
    unsettled = names.difference(*standing.settled.values())
    if not unsettled:
        return []
    controls = names.intersection(standing.settled.get(Outcome.PASSED, ()))
    longest = _instances(pool, _everyone(pool), seats, False)
    wanted = {name: math.ceil(standing.leads.get(name, 1) / rounds) for name in unsettled}
    for most in range(max(wanted.values()), 0, -1) if controls else ():
        visits = {name: min(count, most) for name, count in wanted.items()}
        if (count := _instances(pool, visits, seats, True)) < longest:
            return _deal(pool, visits, count, seats, controls, random)
    return None
