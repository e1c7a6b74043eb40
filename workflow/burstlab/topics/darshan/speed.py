"""Whether a job ran at about the speed of the probe that did its I/O in the same way. Only then
was it held back by the same thing, and only then does the probe's saving carry over."""

from typing import Any

from burstlab.topics.darshan.costs import Compared

ALIKE = 2
"""A job within this factor of a probe's speed is taken to be held back by the same thing."""


def expected_s(harm: str, group: Any, timer: str, nodes: float, compared: Compared) -> list[float]:
    """Return what the files would take at the probe's speed, in each way of scaling that to the
    job. `nodes` are those that moved their data."""
    probe, rate = compared.own_setting, compared.own_bytes_per_s
    if harm == "small_bursts":  # A burst's time may be all latency, or all bandwidth.
        bursts = group.bursts / group.writers * probe["writers"]
        return [bursts * size / rate for size in (group.bytes / group.bursts, probe["burst_bytes"])]
    if harm == "metadata":
        seconds = group.files / probe["files"] * compared.own_seconds
        return [seconds, seconds * probe["clients"] / group.writers]
    size, calls = (
        (group.bytes_read, group.reads) if timer == "read_s" else (group.bytes, group.writes)
    )
    times = [size / rate, size / rate * probe["clients"] / nodes]
    if harm in ("small_writes", "small_reads"):  # So may a call's.
        times += [each * probe["piece"] * calls / size for each in times]
    return times


def took_s(harm: str, group: Any, timer: str) -> float:
    """Return the job's time in what the probe timed, which for metadata includes the writing."""
    return float(getattr(group, timer) + (group.write_s if harm == "metadata" else 0))


def faster_and_slower(took: float, expected: list[float]) -> tuple[float, float]:
    """Return by what factor the job was faster than all that was expected, and slower."""
    return min(expected) / took, took / max(expected)
