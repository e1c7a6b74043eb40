"""What a search learns from one instance, whether it has just ended or is read from a run file."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

WRITE, READ, SMALL = OPERATIONS = ("write", "read", "small")


class View(StrEnum):
    """What an instance was for."""

    SMALL = "small"
    """Small files, on a few targets from each node."""
    TOTAL = "total"
    """All nodes at once, over many targets."""
    USUAL = "usual"
    """The shape of an instance that the study has measured before."""
    TARGET = "target"
    SERVER = "server"
    NODE = "node"
    """One node alone, over many targets. Nodes that write together may only be taking turns."""
    NODE_SMALL = "node_small"
    SIZING = "sizing"
    """Finding the load. It is no evidence on speed."""
    KNOCK = "knock"
    """After a failure: one small file from another node, and one on other targets."""


def setting_of(view: View, again: int) -> str:
    return f"view={view};again={again}"


class Timing(NamedTuple):
    """One stream's burst."""

    target: str
    client: int
    bytes: int
    seconds: float
    status: int
    cached: bool = False


@dataclass(frozen=True)
class Result:
    view: View
    again: int
    """How many parts, from the first, were chosen because they had looked slow."""
    direction: str
    start: float
    timings: Sequence[Timing]

    @classmethod
    def of(cls, setting: str, direction: str, start: float, timings: Sequence[Timing]) -> "Result":
        fields = dict(field.split("=") for field in setting.split(";"))
        return cls(View(fields["view"]), int(fields["again"]), direction, start, timings)

    @property
    def operation(self) -> str:
        return SMALL if self.view in (View.SMALL, View.NODE_SMALL, View.KNOCK) else self.direction


def grouped(timings: Iterable[Timing], key: Callable[[Timing], K]) -> dict[K, list[Timing]]:
    groups = defaultdict(list)
    for timing in timings:
        groups[key(timing)].append(timing)
    return groups


def rate_of(timings: Sequence[Timing]) -> float:
    """Return the most bytes a second that the streams were seen to move together.

    Only finished streams count, and at least half of them. So a straggler does not lower it, and
    streams that took turns do not raise it.
    """
    moved, best = 0, 0.0
    for finished, timing in enumerate(sorted(timings, key=lambda timing: timing.seconds), 1):
        moved += timing.bytes
        if 2 * finished > len(timings):
            best = max(best, moved / max(timing.seconds, 1e-6))
    return best
