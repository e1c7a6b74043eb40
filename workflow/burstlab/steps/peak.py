"""Test the saturation sweeps for plateaus, and describe the target's peak."""

from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.peak import SWEEPS, peaks, plateaus


def run(practical_size: float, percentile: float, bandwidth: float | None) -> None:
    instances = read_table("instances", experiments=SWEEPS)
    levelling = plateaus(instances, practical_size)
    write_table("plateaus", levelling)
    write_table("peak", peaks(instances, levelling, percentile, bandwidth))
