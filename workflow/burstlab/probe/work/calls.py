"""The loops of calls.c. They come built for both architectures, so that users need no compiler."""

import ctypes
import mmap
import platform
from collections.abc import Callable
from ctypes import POINTER, c_int, c_int64, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from burstlab.base.units import KIB, MIB
from burstlab.probe.payload import Payload

_CACHED_BYTES, _MOST_CACHED_CALL, _RING_BYTES = 256 * KIB, MIB, 256 * MIB


class Batch(ctypes.Structure):
    """Up to `count` calls, none of which starts after the deadline. An `error` ends it."""

    _fields_ = (
        *((name, c_int64) for name in ("count", "deadline_ns", "made", "writes", "error")),
        ("starts_ns", POINTER(c_int64)),
    )


Calls = Callable[[Batch, int], object]
"""Makes a batch's calls, given the number of the first."""


class Ring(ctypes.Structure):
    """Buffers that are written in turn. Before each use, an odd `step` is added to their words."""

    _fields_ = (
        ("words", c_void_p),
        *((name, c_int64) for name in ("words_each", "count", "next", "every_word")),
        ("step", c_uint64),
    )


def address_of(buffer: memoryview | mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def ring_for(payload: Payload, size: int, calls: int, direct: bool) -> Ring:
    """Return buffers whose data neither compresses nor repeats.

    Small buffered calls copy from a ring that fits the processor's cache, and every word of it
    changes. For others it is larger than a compressor's window, and one word a block does."""
    words, small = -(-size // 8), size <= _MOST_CACHED_CALL and not direct
    count = max(min((_CACHED_BYTES if small else _RING_BYTES) // (8 * words), calls), 1)
    payload.prepare(8 * words * count)
    payload.scrambler(8 * words * count)()
    step = int(np.random.SFC64().random_raw()) | 1
    return Ring(address_of(payload.view), words, count, 0, small, step)


def room_for(size: int) -> mmap.mmap:
    """Return an aligned buffer to read into, whose pages are there already."""
    return mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


LIBRARY = ctypes.CDLL(str(Path(__file__).with_name(f"calls-{platform.machine()}.so")))
_SIZE_AND_BUFFERS = c_int64, c_void_p, POINTER(Ring)
LIBRARY.transfer.argtypes = (POINTER(Batch), c_int, c_void_p, c_void_p, *_SIZE_AND_BUFFERS)
LIBRARY.entries.argtypes = (POINTER(Batch), c_int, c_int, c_int64, c_int64, *_SIZE_AND_BUFFERS)
LIBRARY.fresh_data.argtypes, LIBRARY.fresh_data.restype = (POINTER(Ring),), c_void_p


def fresh_data(ring: Ring, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(LIBRARY.fresh_data(ring))).cast("B")
