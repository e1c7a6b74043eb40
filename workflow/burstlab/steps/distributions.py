"""Tabulate the distributions of single pairs that the figures show."""

from burstlab.bursts.pairs import read_frame
from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.distributions import (
    INSTANCE_COLUMNS,
    PAIR_COLUMNS,
    client_bandwidths,
    completion_times,
)


def run() -> None:
    pairs, instances = read_frame("pairs", PAIR_COLUMNS), read_table("instances", INSTANCE_COLUMNS)
    write_table("client_bandwidth", client_bandwidths(pairs, instances))
    write_table("completion_times", completion_times(pairs, instances))
