"""How many requests go to the targets, and whose word drops one."""

import pytest

from burstlab.formats.plan import Storage, Target
from burstlab.machine.filesystems.base import Backend
from burstlab.machine.filesystems.bounds import Bounds, Reach
from burstlab.probe.health import MOST_WOKEN, Health, judge, juries


class Counting(Backend):
    """Test double: every target answers, and connections idle after an hour."""

    REMOTE = True
    requests = 0

    def unreachable(self, targets):
        self.requests += len(targets)
        return {}

    def idle_s(self):
        return 3600


def requests(nodes, stripes, bursts, progressive=False):
    """Return the requests before bursts to one file, and whether all connections were open."""
    backend, hosts = Counting(Storage("", "", "")), [f"n{n}" for n in range(nodes)]
    targets = [Target(f"t{n}") for n in range(1350)]
    names = tuple(target.name for target in targets[:stripes])
    reach, bounds = Reach(names, ("",) * progressive), Bounds.of(targets, (), set())
    woken = []
    for rank in range(nodes):
        health = Health(backend, targets, hosts, rank)
        for _ in range(bursts):
            health.check([(hosts[0], reach)], bounds)
            woken.append(health.wake([reach], bounds, nodes))
            health.rest(burst_ran=True)
    return backend.requests, all(woken)


@pytest.mark.parametrize("nodes", [2, 128])
def test_a_wide_file_costs_one_request_for_each_target(nodes):
    assert requests(nodes, 1350, bursts=2) == (2 * 1350, False)
    assert requests(nodes, 1, bursts=2, progressive=True) == (2 * 1350, False)


def test_a_connection_idles_from_the_end_of_its_burst(monkeypatch):
    backend, targets, clock = Counting(Storage("", "", "")), [Target("t")], [0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    health, counts = Health(backend, targets, ["a"], 0), []
    for pause_s in (0, 1, 4000):
        clock[0] += pause_s
        health.wake([Reach(("t",))], Bounds(), 1)
        clock[0] += 4000
        health.rest(burst_ran=True)
        counts.append(backend.requests)
    assert counts == [1, 1, 2]


def test_idle_connections_are_opened_once_where_they_are_few_or_one_nodes():
    assert requests(128, MOST_WOKEN, bursts=3) == ((3 + 127) * MOST_WOKEN, True)
    assert requests(1, 1350, bursts=3) == (3 * 1350, True)


@pytest.mark.parametrize(
    ("hosts", "failing", "dropped"),
    [("a", "a", True), ("ab", "a", False), ("ab", "ab", True), ("abcdef", "abc", False)],
)
def test_whose_word_drops_a_target(hosts, failing, dropped):
    answers = {host: {"t": "stopped"} for host in failing}
    verdict = judge(juries(answers, list(hosts)), answers)
    assert (list(verdict.dropped), list(verdict.cut_off)) == (
        (["t"], []) if dropped else ([], ["a"])
    )
