"""A SYNTHETIC file system for a search to run on, with a clock of its own.

It has the physics of `cases/tables.py`, and more: a stream gets the least of what its process,
node, target, server and the fabric leave it. Other users take bandwidth from targets for minutes
and for hours. Parts can hang or fail.
"""

import math
import zlib
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from burstlab.design.triage import deadline_s
from burstlab.formats.plan import Policy, Target
from burstlab.formats.sample import AT_LEAST, FAILED, OK
from burstlab.probe.watch import usable_time
from burstlab.search.diagnosis import leads_of
from burstlab.search.evidence import Evidence
from burstlab.search.order import Search
from burstlab.search.results import Result, Timing
from burstlab.search.steps import target_of

MIB, HOUR = 1 << 20, 3600
MINUTES, HOURS = (0.05, 120), (0.03, 4 * HOUR)
BAD = "OST0011"


@dataclass(frozen=True)
class Site:
    """Rates are MiB/s. `slow` maps a part's name to its factor, or to a function of the time and
    the operation; `hangs` and `fails` map a name or a (node, target) to when that begins."""

    targets: int = 96
    per_server: int = 4
    nodes: int = 8
    minutes: float = 10
    process: float = 1500
    client: float = 10_000
    target: float = 1000
    server: float = 8000
    fabric: float = math.inf
    jitter: float = 0.08
    hiccups: float = 0.03
    step_s: float = 0.06  # Creating, opening, journalling and removing, for each instance.
    blocking: float = 0  # How far the slowest stream drags all others down, through a shared queue.
    in_turns: bool = False  # Whether the first nodes are served first where the fabric is full.
    two_speeds: float = 0  # The share of steps that take a third longer.
    small_s: float = 0.004  # For one small file.
    busy: tuple = (MINUTES,)
    slow: dict = field(default_factory=dict)
    hangs: dict = field(default_factory=dict)
    fails: dict = field(default_factory=dict)
    began: float = 0


class Machine:
    def __init__(self, seed, site):
        self.site, self.seed, self.random, self.now = site, seed, Random(f"{seed} {site.began}"), 0
        servers = max(site.targets // site.per_server, 1)
        self.targets = [Target(f"OST{n:04x}", f"oss{n % servers:02d}") for n in range(site.targets)]
        self.server_of = {target.name: target.server for target in self.targets} | {"": ""}
        self.hosts = [f"cn{n}" for n in range(site.nodes)]
        own = Random(seed)
        self.lasting = {name: own.lognormvariate(0, 0.02) for name in self.server_of}
        self.phase = {name: own.random() for name in self.server_of}
        self.made = []
        self.stuck, self.lost_s, self.written, self.steps = {}, 0, 0, []

    def left_s(self):
        return usable_time(60 * self.site.minutes) - 5 - self.now

    def wait(self, seconds):
        self.now += max(seconds, 0)

    def unanswered(self):
        return {name for name, until in self.stuck.items() if until > self.now}

    def free(self, target, now=None):
        """The share of a target that other users leave."""
        now, left = self.site.began + (self.now if now is None else now), self.lasting[target]
        for share, seconds in self.site.busy:
            slot = int(now / seconds + self.phase[target])
            draw = zlib.crc32(f"{self.seed} {target} {seconds} {slot}".encode())
            spell = Random(draw)
            left *= spell.uniform(0.3, 0.8) if spell.random() < share else 1
        return left

    def factor(self, name, operation):
        factor = self.site.slow.get(name, 1)
        return factor(self.now, operation) if callable(factor) else factor

    def _has(self, faults, host, target):
        names = host, target, self.server_of[target], (host, target), "all"
        return any(faults.get(name, math.inf) <= self.now for name in names)

    def _rates(self, streams, operation):
        """Of each stream of a (host, target), in MiB/s."""
        site = self.site
        rates = dict.fromkeys(streams, site.process)
        stages = (
            (lambda pair: pair[0], lambda name: site.client),
            (lambda pair: pair[1], lambda name: site.target * self.free(name) if name else 1e9),
            (lambda pair: self.server_of[pair[1]], lambda name: site.server if name else 1e9),
            (lambda pair: "all", lambda name: min(site.fabric, 1e9)),
        )
        for stage, capacity in stages:
            groups = {}
            for pair in sorted(streams, key=rates.get):
                groups.setdefault(stage(pair), []).append(pair)
            for name, pairs in groups.items():
                room = capacity(name) * self.factor(name, operation)
                count = sum(streams[pair] for pair in pairs)
                for pair in pairs:
                    rates[pair] = min(rates[pair], room / count)
                    room, count = room - rates[pair] * streams[pair], count - streams[pair]
        return rates

    def _seconds(self, instance, streams):
        site, random = self.site, self.random
        if instance.creates:
            times = {}
            for pair in streams:
                names = (*pair, self.server_of[pair[1]])
                factor = math.prod(self.factor(name, "small") for name in names)
                usual = site.small_s * instance.creates / factor / self.free(pair[1])
                times[pair] = usual * random.lognormvariate(0, 4 * site.jitter)
        else:
            rates = self._rates(streams, instance.direction)
            times = {
                pair: 0.01
                + instance.size_bytes / MIB / rate * random.lognormvariate(0, site.jitter)
                for pair, rate in rates.items()
            }
        if site.two_speeds and random.random() < site.two_speeds:
            times = {pair: seconds * 4 / 3 for pair, seconds in times.items()}
        slowest = max(times.values())
        for pair in times:
            times[pair] += site.blocking * (slowest - times[pair])
            if site.in_turns and len({target for _, target in times}) > site.nodes:
                hosts = sorted({host for host, _ in times})
                times[pair] *= (hosts.index(pair[0]) + 1) / len(hosts)
            times[pair] += random.expovariate(1 / 0.4) if random.random() < site.hiccups else 0
        return times

    def measure(self, step):
        self.steps.append(step.why)
        self.written += step.instances[0].bytes
        results, lost = [], set()
        for instance in step.instances:
            writers = [(w, target_of(instance, w)) for w in instance.writers]
            if not (writers := [(w, target) for w, target in writers if target not in lost]):
                break
            streams = Counter((self.hosts[w.client], target) for w, target in writers)
            ends = {}
            for pair, seconds in self._seconds(instance, streams).items():
                seconds = math.inf if self._has(self.site.hangs, *pair) else seconds
                ends[pair] = (seconds, OK)
                if self._has(self.site.fails, *pair):
                    ends[pair] = (0.01, FAILED)
                elif seconds > step.deadline_s:
                    ends[pair], self.stuck[pair[1]] = (
                        (step.deadline_s, AT_LEAST),
                        self.now + seconds,
                    )
            lost |= {pair[1] for pair, (_, status) in ends.items() if status != OK}
            timings = [
                Timing(t, w.client, w.bytes, *ends[self.hosts[w.client], t]) for w, t in writers
            ]
            self.made.append(instance)
            results.append(Result.of(instance.setting, instance.direction, self.now, timings))
            self.lost_s += step.deadline_s * any(status == AT_LEAST for _, status in ends.values())
            self.now += self.site.step_s + max(seconds for seconds, _ in ends.values())
        return results


@dataclass
class Outcome:
    machine: Machine
    search: Search
    ended: str

    def __post_init__(self):
        self.evidence = self.search.evidence
        self.parts = self.evidence.parts()
        self.leads = leads_of(self.evidence, self.parts)
        self.names = [name for lead in self.leads for name in lead.names]
        failures = self.evidence.failures
        self.failed = [*failures.of_targets, *(f"cn{client}" for client in failures.of_clients)]


def triage(seed=0, most_bytes=0, stream_bytes=256 * MIB, **site):
    """Run the real search on the synthetic machine."""
    machine = Machine(seed, Site(**site))
    policy = Policy(deadline_s(60 * machine.site.minutes), 0.1, 16, stream_bytes, most_bytes)
    search = Search(machine, Evidence(machine.targets, machine.hosts, policy), seed)
    return Outcome(machine, search, search.run())
