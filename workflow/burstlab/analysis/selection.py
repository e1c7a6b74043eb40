"""Picking from the instance table."""

import pandas as pd

from burstlab.analysis.instances import EQUIVALENT


def usable(instances: pd.DataFrame, experiment: str, direction: str = "write") -> pd.DataFrame:
    """The experiment's instances that count. Writes that may have ended in a cache do not."""
    wanted = (instances["experiment"] == experiment) & (instances["direction"] == direction)
    wanted &= (direction == "read") | ~instances["cached"].astype(bool)
    return instances[wanted & instances["counted"].astype(bool)]


LAYOUT = ["shared", "stripe_count", "pool"]
"""What else has to agree before instances from different jobs are held against each other."""


def equivalents(instances: pd.DataFrame) -> pd.Series:
    """A number that equivalent instances share."""
    return instances.groupby(EQUIVALENT, dropna=False).ngroup()


def stand_ins(instances: pd.DataFrame) -> list[str]:
    """What was emulated in these instances, as clauses."""
    found = []
    if instances["shared_hosts"].any():
        found.append("the clients are processes that share a host")
    if instances["shared_device"].any():
        found.append("the targets are directories that share a device")
    return found


def nominal_counts(counts: pd.Series) -> pd.Series:
    """Each count as the largest one within 10 % of it.

    The widest instance has a pair fewer whenever a target is away, and is still the same point of
    the sweep.
    """
    nominal, leader = {}, 0
    for count in sorted(counts.unique(), reverse=True):
        leader = leader if leader and count >= 0.9 * leader else count
        nominal[count] = leader
    return counts.map(nominal)
