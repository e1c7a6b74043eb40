"""What a log's counters cannot show: those that are impossible, and I/O that Darshan missed."""

import numpy as np

from burstlab.topics.darshan.format import MAYBE_MAPPED, MODULES, NO_TIME
from burstlab.topics.darshan.importing.log import REDUCED, STREAMS, Array, Records

_DIRECTIONS = {"BYTES_READ": "F_READ_TIME", "BYTES_WRITTEN": "F_WRITE_TIME"}
_TIMERS = ("F_READ_TIME", "F_WRITE_TIME", "F_META_TIME", "F_SLOWEST_RANK_TIME")
_MOST_THREADS = 1024
"""A rank's threads add up their times, which may so be longer than the run."""
_SLIGHT = 0.01
"""Records with no more than this share of the bytes do not decide a job's time."""


def _bytes(records: Records) -> Array:
    return np.asarray(sum(records[name].clip(0).astype(float) for name in _DIRECTIONS))


def _untimed(records: Records, nprocs: int, run_s: float) -> Array:
    """Which records have a time that cannot be. Clears those times."""
    longest_s = _MOST_THREADS * (run_s + 1) if run_s > 0 else 1e12
    most = longest_s * np.where(records["rank"] == REDUCED, nprocs, 1)
    untimed = np.zeros(len(records), bool)
    for timer in _TIMERS:
        wrong = ~((records[timer] >= 0) & (records[timer] <= most))
        # Only a reduced record has a slowest rank.
        untimed |= wrong & (timer != "F_SLOWEST_RANK_TIME" or records["rank"] == REDUCED)
        records[timer][wrong] = 0
    return untimed


def _uncounted(records: Records, counter: str) -> bool:
    used = records[_DIRECTIONS[counter]] > 0
    for name in records.dtype.names or ():
        if name.endswith("OPENS"):
            used |= records[name] > 0
    return bool((used & (records[counter] < 0)).any())


def _maybe_mapped(modules: dict[str, Records]) -> bool:
    """Bytes that go through `mmap` are never counted, and the calls only in a static program."""
    if (posix := modules.get("POSIX")) is None:
        return False
    streams = np.array(STREAMS, "u8")
    idle = (_bytes(posix) == 0) & (posix["OPENS"] > 0) & ~np.isin(posix["id"], streams)
    layers = [modules[name] for name in ("POSIX", "STDIO", "DFS", "DAOS") if name in modules]
    seen = any(_bytes(own)[~np.isin(own["id"], streams)].any() for own in layers)
    return bool((idle & (posix["MMAPS"] > 0 if seen else posix["MMAPS"] != 0)).any())


def settle(modules: dict[str, Records], nprocs: int, run_s: float) -> list[str]:
    """Set what is impossible or was not recorded to 0, and return what is unknown because of it:
    `NO_TIME`, `MAYBE_MAPPED`, and columns of jobs.csv."""
    doubts = [MAYBE_MAPPED] if _maybe_mapped(modules) else []
    all_bytes = untimed_bytes = 0.0
    for module, name in MODULES.items():
        if (records := modules.get(module)) is None:
            continue
        doubts += [f"{name}_{own.lower()}" for own in _DIRECTIONS if _uncounted(records, own)]
        size, untimed = _bytes(records), _untimed(records, nprocs, run_s)
        if size[untimed].sum() > _SLIGHT * size.sum():
            doubts.append(f"{name}_time_slowest_s")
        if module != "MPI-IO":
            all_bytes, untimed_bytes = all_bytes + size.sum(), untimed_bytes + size[untimed].sum()
    if untimed_bytes > _SLIGHT * all_bytes:
        doubts.append(NO_TIME)
    for records in modules.values():
        for name in (records.dtype.names or ())[2:]:
            values = records[name]  # What was not recorded is negative, and not always -1.
            values[~((values >= 0) & (values < np.inf))] = 0
    return list(dict.fromkeys(doubts))
