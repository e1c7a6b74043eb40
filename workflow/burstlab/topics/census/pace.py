"""How fast a census may go: one timetable for all workers, thinned out while the server is slow."""

import multiprocessing
import time
from collections.abc import Callable

DEFAULT_RATE = 2000
"""Entries a second."""
_LEAST_RATE = 1.0
_SLOW_FROM_S = (0.001, 0.002)
"""A request is slow at twice the best time seen, within these limits. Without the upper one, a
server that is slow from the start would pass for well; without the lower, any uncached answer would
be slow."""
_WINDOW_S = 0.2
_MOST_RISE, _MOST_FALL = 1.5, 4.0
"""In one window."""
_BOOKED_AHEAD_S = 0.25


class Governor:
    """Sets the rate from how long the server takes to answer."""

    def __init__(self, ceiling: float, workers: int, back_off: bool) -> None:
        self.ceiling, self._workers, self._back_off = ceiling, workers, back_off
        self.rate = max(ceiling / _MOST_FALL, _LEAST_RATE) if back_off else ceiling
        self.latency_s = 0.0
        """Of a request, in the latest window."""
        self.is_holding_back = False
        self._best_s = float("inf")
        self._requests, self._waited_s, self._since = 0, 0.0, -_WINDOW_S

    def observe(self, requests: int, waited_s: float, now: float) -> None:
        self._requests += requests
        self._waited_s += waited_s
        if self._back_off and self._requests and now - self._since >= _WINDOW_S:
            self.latency_s = self._waited_s / self._requests
            self._requests, self._waited_s, self._since = 0, 0.0, now
            self._adjust()

    def _adjust(self) -> None:
        self._best_s = min(self._best_s, self.latency_s)
        slow_s = min(max(2 * self._best_s, _SLOW_FROM_S[0]), _SLOW_FROM_S[1])
        target = self.ceiling
        if self.latency_s > slow_s:
            # By the square, since workers that wait longer ask less often anyway: this also leaves
            # fewer requests in the server's queue. It stops where one is there a fifth of the time.
            full = min(self.ceiling, self._workers / slow_s)
            target = max(full * (slow_s / self.latency_s) ** 2, 0.2 / self.latency_s)
            self.rate = min(self.rate, full)
        wanted = min(max(target, self.rate / _MOST_FALL), self.rate * _MOST_RISE)
        self.rate = min(max(wanted, _LEAST_RATE), self.ceiling)
        self.is_holding_back = self.latency_s > slow_s and self.rate < self.ceiling / _MOST_FALL


class Timetable:
    """Shared by the processes that are forked after it is made."""

    def __init__(self, rate: float) -> None:
        shared = multiprocessing.get_context("fork")
        self.rate = shared.RawValue("d", rate)
        self._booked_until = shared.Value("d", time.monotonic())

    def wait(self, entries: int, sign_of_life: Callable[[], None]) -> float:
        """Wait for a turn, and return the seconds waited. Unused time is not made up later."""
        began, turn = time.monotonic(), None
        while True:
            now = time.monotonic()
            # Never far ahead, so that a new rate holds at once.
            if turn is None:
                with self._booked_until.get_lock():
                    if (booked := self._booked_until.value) < now + _BOOKED_AHEAD_S:
                        turn = max(booked + entries / self.rate.value, now)
                        self._booked_until.value = turn
            if turn is not None and turn <= now:
                return time.monotonic() - began
            sign_of_life()
            time.sleep(min(turn - now, _BOOKED_AHEAD_S) if turn else _BOOKED_AHEAD_S)
