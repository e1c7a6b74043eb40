"""What each rank's own system calls moved, by the kernel's count, and what that shows."""

import contextlib
import fcntl
import os
import socket
import struct
import termios
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.formats.aggregation import COLLECTIVE, UNAGGREGATED, UNVERIFIED

_NOISE_BYTES = 2048
"""An MPI library also wakes its threads through pipes, and this module reads /proc."""
_TCP_BYTES = struct.Struct("120xQQ")  # In tcp_info: those acknowledged, and those received.


def counters(writing: bool) -> tuple[int, int]:
    """Return the bytes and the calls of this process so far, or zeros if the kernel has none."""
    try:
        counted = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    except OSError:
        return 0, 0
    size, calls = ("wchar", "syscw") if writing else ("rchar", "syscr")
    return int(counted[size]), int(counted[calls])


def socket_bytes(writing: bool) -> int:
    """Return what this process has handed to its TCP sockets so far, or taken from them."""
    total = 0
    for name in os.listdir("/proc/self/fd"):  # noqa: PTH208
        with contextlib.suppress(OSError, struct.error):
            if not os.readlink(f"/proc/self/fd/{name}").startswith("socket:"):  # noqa: PTH115
                continue
            with socket.fromfd(int(name), socket.AF_INET, socket.SOCK_STREAM) as copy:
                info = copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_BYTES.size)
                queue = termios.TIOCOUTQ if writing else termios.FIONREAD
                (queued,) = struct.unpack("i", fcntl.ioctl(copy, queue, bytes(4)))
            acknowledged, received = _TCP_BYTES.unpack(info)
            total += acknowledged + queued if writing else received - queued
    return total


@dataclass(frozen=True)
class Traffic:
    """One rank's part in a burst."""

    own_bytes: int
    own_calls: int
    """What it asked of MPI-IO or HDF5."""
    bytes: int
    calls: int
    """What the kernel counted."""
    socket_bytes: int = 0


def file_bytes(ranks: Sequence[Traffic]) -> list[int]:
    """Return the bytes that each rank moved to or from the file. Empty if some went uncounted.

    The kernel counts messages too if the library sends them with `writev`, as Open MPI does.
    """
    wanted = sum(rank.own_bytes - min(_NOISE_BYTES, rank.own_bytes // 4) for rank in ranks)
    for moved in ([r.bytes - r.socket_bytes for r in ranks], [r.bytes for r in ranks]):
        if sum(moved) >= wanted and min(moved) > -_NOISE_BYTES:
            return [
                size if size > min(_NOISE_BYTES, rank.own_bytes // 2) else 0
                for size, rank in zip(moved, ranks, strict=True)
            ]
    return []


def _by_stripes(rank: Traffic, stripe_bytes: int) -> bool:
    """Whether it made a call for each stripe, and not for each of its own."""
    stripes = rank.own_bytes // stripe_bytes
    most = stripes + 2 * rank.own_calls + 2
    return rank.own_calls + 2 < stripes <= rank.calls <= most


def aggregation(ranks: Sequence[Traffic], stripe_bytes: int) -> str:
    """Return whether the ranks moved each other's data."""
    if not (moved := file_bytes(ranks)):
        return UNVERIFIED
    if any(size < rank.own_bytes - _NOISE_BYTES for size, rank in zip(moved, ranks, strict=True)):
        return COLLECTIVE
    # With as many aggregators as ranks, each moves as much as it has.
    if len(ranks) > 1 and all(_by_stripes(rank, stripe_bytes) for rank in ranks):
        return COLLECTIVE
    as_asked = all(rank.calls <= rank.own_calls + 2 for rank in ranks)
    return UNAGGREGATED if as_asked else UNVERIFIED
