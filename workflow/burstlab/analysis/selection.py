"""Picking from the instance table."""

import pandas as pd


def usable(instances: pd.DataFrame, experiment: str, direction: str = "write") -> pd.DataFrame:
    """The experiment's instances that count."""
    wanted = (instances["experiment"] == experiment) & (instances["direction"] == direction)
    return instances[wanted & instances["counted"].astype(bool)]


def stand_ins(instances: pd.DataFrame) -> list[str]:
    """What was emulated in these instances, as clauses."""
    found = []
    if instances["shared_hosts"].any():
        found.append("the clients are processes that share a host")
    if instances["shared_device"].any():
        found.append("the targets are directories that share a device")
    return found
