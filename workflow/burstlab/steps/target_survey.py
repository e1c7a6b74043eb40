"""Tabulate what each target gave in the survey."""

from burstlab.bursts.pairs import read_frame
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation.target_survey import INSTANCE_COLUMNS, PAIR_COLUMNS, target_speeds


def run() -> None:
    pairs, targets = read_frame("pairs", PAIR_COLUMNS), read_frame("targets", ["name"])
    write_table(
        "target_survey", target_speeds(pairs, read_table("instances", INSTANCE_COLUMNS), targets)
    )
