"""Tabulate the distributions that the kernels' figures show."""

from burstlab.bursts.pairs import read_frame
from burstlab.results.tables import read_table, write_table
from burstlab.topics.applications import kernels


def run() -> None:
    pairs = read_frame("pairs", kernels.PAIR_COLUMNS)
    instances = read_table("instances", kernels.INSTANCE_COLUMNS)
    write_table("xgc_relative", kernels.relative_bandwidths(pairs, instances))
    write_table("hacc_sharing", kernels.sharing_ratios(pairs, instances))
