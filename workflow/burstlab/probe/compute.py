"""A kernel's compute phase: arithmetic on particles that keeps one core and its caches busy."""

import time
from collections.abc import Callable

import numpy as np

_PARTICLES = 100_000


def keep_busy(seconds: float, reason_to_stop: Callable[[], str]) -> None:
    due = time.monotonic() + seconds
    position, velocity = np.linspace(0, 1, _PARTICLES), np.zeros(_PARTICLES)
    while time.monotonic() < due and not reason_to_stop():
        velocity -= 0.01 * np.sin(position)
        position += 0.01 * velocity
