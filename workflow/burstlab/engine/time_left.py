"""The time that a set of steps still needs, from what steps of the same kinds have taken."""

from collections import Counter, defaultdict
from collections.abc import Mapping

_LEAST_SHARE = 0.15
"""Of an earlier time's work, before it is scaled: the data may have grown, or the host be busy."""
_OVERRUN, _GRACE_S = 2, 3


class TimeLeft:
    """Steps that run side by side share each second, so that their times add up to the wait."""

    def __init__(self, kinds: Mapping[str, int], earlier: Mapping[str, float]) -> None:
        """`kinds` counts the steps. `earlier` has what one of a kind took on another occasion."""
        self._waiting, self._earlier = Counter(kinds), earlier
        self._whole_s = sum(earlier.get(kind, 0) * count for kind, count in kinds.items())
        self._running: dict[str, tuple[str, float]] = {}
        self._taken: dict[str, list[float]] = defaultdict(list)

    def begin(self, step: str, kind: str) -> None:
        self._waiting[kind] -= 1
        self._running[step] = kind, 0

    def elapse(self, seconds: float) -> None:
        for step, (kind, so_far) in self._running.items():
            self._running[step] = kind, so_far + seconds / len(self._running)

    def end(self, step: str, is_typical: bool = True) -> None:
        if (ended := self._running.pop(step, None)) and is_typical:
            self._taken[ended[0]].append(ended[1])

    def taken(self) -> dict[str, float]:
        """Return what one step of each kind has taken, on average."""
        return {kind: sum(own) / len(own) for kind, own in self._taken.items()}

    def _expected(self) -> dict[str, float]:
        both = self._taken.keys() & self._earlier.keys()
        then = sum(self._earlier[kind] * len(self._taken[kind]) for kind in both)
        if not then or then < _LEAST_SHARE * self._whole_s:
            return self.taken()
        scale = sum(sum(self._taken[kind]) for kind in both) / then
        return {kind: scale * seconds for kind, seconds in self._earlier.items()} | self.taken()

    def seconds(self) -> float | None:
        """Return None while a kind has not been seen, or a step takes far longer than it should."""
        expected, waiting = self._expected(), +self._waiting
        if {*waiting, *(kind for kind, _ in self._running.values())} - expected.keys():
            return None
        left = sum(expected[kind] * count for kind, count in waiting.items())
        for kind, so_far in self._running.values():
            if so_far > _OVERRUN * expected[kind] + _GRACE_S:
                return None
            left += max(expected[kind] - so_far, 0)
        return left or None
