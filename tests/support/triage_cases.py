"""SYNTHETIC machines for triage, each with the parts that it should name, and no others."""

from dataclasses import dataclass

from support.triage_machine import BAD, triage

SMALL = {"targets": 32, "minutes": 5, "busy": ()}
FLASH = {"target": 15_000, "server": 60_000}


def only(*operations, factor):
    return lambda now, operation: factor if operation in operations else 1


def after(seconds, factor):
    return lambda now, operation: factor if now > seconds else 1


@dataclass(frozen=True)
class Case:
    site: dict
    slow: tuple = ()
    failed: tuple = ()

    def outcome(self, seed):
        return triage(seed, **SMALL | self.site)

    def verdict(self, outcome):
        """Whether the faults were named, and whether anything else was."""
        named = {*outcome.names, *outcome.failed}
        found = set(self.slow) <= set(outcome.names) and set(self.failed) <= set(outcome.failed)
        return found, bool(named - {*self.slow, *self.failed})


OLD = tuple(f"oss{n:02d}" for n in range(4))
OF_SERVER = tuple(f"OST{n:04x}" for n in range(3, 32, 8))
CASES = {
    "healthy": Case({}),
    "healthy, three times the noise": Case({"jitter": 0.25, "hiccups": 0.1}),
    "healthy, 1,000 targets": Case({"targets": 1000, "minutes": 10}),
    "healthy, the fabric is full": Case({"fabric": 3000}),
    "healthy, everything halves midway": Case({"fabric": 8000, "slow": {"all": after(45, 0.4)}}),
    "healthy, the nodes take turns": Case({"fabric": 3000, "in_turns": True, "nodes": 2}),
    "healthy, at either of two speeds": Case(
        {"two_speeds": 0.5, "jitter": 0.01, "hiccups": 0, "nodes": 1, "targets": 16}
    ),
    "healthy, but a small file takes 2 s": Case({"small_s": 2, "step_s": 3, "minutes": 10}),
    "a target that holds back its neighbours": Case({"slow": {BAD: 0.1}, "blocking": 0.5}, (BAD,)),
    "a target at half speed": Case({"slow": {BAD: 0.5}}, (BAD,)),
    "a target at 70 %": Case({"slow": {BAD: 0.7}}, (BAD,)),
    "a target at half speed, one node": Case({"slow": {BAD: 0.5}, "nodes": 1}, (BAD,)),
    "a target of four, two nodes": Case(
        {"slow": {"OST0001": 0.5}, "nodes": 2, "targets": 4, "per_server": 2}, ("OST0001",)
    ),
    "a target that only two nodes fill": Case(FLASH | {"slow": {BAD: 0.67}}, (BAD,)),
    "a target behind a full fabric": Case({"slow": {BAD: 0.5}, "fabric": 3000}, (BAD,)),
    "a target that reads slowly": Case({"slow": {BAD: only("read", factor=0.3)}}, (BAD,)),
    "a target with slow small files": Case({"slow": {BAD: only("small", factor=0.1)}}, (BAD,)),
    "a server, in each target": Case({"slow": {"oss03": only("write", factor=0.05)}}, ("oss03",)),
    "a server, only as a whole": Case({"slow": {"oss03": only("write", factor=0.25)}}, ("oss03",)),
    "half of the servers": Case({"slow": dict.fromkeys(OLD, only("write", factor=0.07))}, OLD),
    "a node": Case({"slow": {"cn2": only("write", "read", factor=0.05)}}, ("cn2",)),
    "a node and a target": Case({"slow": {"cn2": 0.05, BAD: 0.5}}, ("cn2", BAD)),
    "a target hangs midway": Case({"hangs": {BAD: 30}}, failed=(BAD,)),
    "a target gives errors": Case({"fails": {BAD: 0}}, failed=(BAD,)),
    "a server hangs": Case({"hangs": {"oss03": 0}}, failed=OF_SERVER),
    "a node hangs midway": Case({"hangs": {"cn2": 20}}, failed=("cn2",)),
}
