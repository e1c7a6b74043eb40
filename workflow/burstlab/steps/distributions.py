"""Tabulate the distributions of single pairs that the figures show."""

from burstlab.analysis.distributions import (
    INSTANCE_COLUMNS,
    PAIR_COLUMNS,
    client_bandwidths,
    completion_times,
)
from burstlab.store.pairs import read_frame
from burstlab.store.tables import read_table, write_table


def run() -> None:
    pairs, instances = read_frame("pairs", PAIR_COLUMNS), read_table("instances", INSTANCE_COLUMNS)
    write_table("client_bandwidth", client_bandwidths(pairs, instances))
    write_table("completion_times", completion_times(pairs, instances))
