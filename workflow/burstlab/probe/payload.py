"""Data that no file system can compress or deduplicate."""

import mmap
from collections.abc import Callable
from functools import partial

import numpy as np

from burstlab.base.units import GIB
from burstlab.formats.plan import BLOCK_BYTES

MAX_BYTES = GIB
"""The most that one system call moves, and so the largest buffer."""

_WORDS_PER_BLOCK = BLOCK_BYTES // 8
_WORDS_AT_ONCE = 8192
"""So few that they are still in the processor's cache when they are copied."""


class Payload:
    """A page-aligned buffer of random bytes, as O_DIRECT needs."""

    def __init__(self) -> None:
        # Not from the study's seed: two studies must not write the same blocks.
        self._random = np.random.SFC64()
        self._words = np.empty(0, np.uint64)
        self.view = memoryview(b"")

    def prepare(self, size: int) -> None:
        """Make the first `size` bytes ready to write."""
        if size > len(self.view):
            flags = mmap.MAP_PRIVATE | mmap.MAP_POPULATE
            buffer = mmap.mmap(-1, -(-size // BLOCK_BYTES) * BLOCK_BYTES, flags=flags)
            self.view = memoryview(buffer)
            self._words = np.frombuffer(buffer, np.uint64)
            for first in range(0, len(self._words), _WORDS_AT_ONCE):
                part = self._words[first : first + _WORDS_AT_ONCE]
                part[:] = self._random.random_raw(len(part))
        self.restamp(size)

    def restamp(self, size: int) -> None:
        """Give each block a new first word, so that it differs from all blocks written so far."""
        stamps = self._words[: -(-size // 8) : _WORDS_PER_BLOCK]
        stamps[:] = self._random.random_raw(len(stamps))

    def scrambler(self, size: int) -> Callable[[], object]:
        """Each call changes every word of the first `size` bytes, so that no compressor finds them
        in what came before. The step is odd, so no word ever comes back."""
        words = self._words[: -(-size // 8)]
        return partial(np.add, words, np.array(self._random.random_raw() | 1, np.uint64), words)
