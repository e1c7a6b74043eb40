"""Tabulate the time series, and their low and normal stretches."""

from burstlab.bursts.pairs import read_frame
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation.persistence import (
    INSTANCE_COLUMNS,
    SAMPLE_COLUMNS,
    durations,
    samples_of,
    stretches_of,
)


def run() -> None:
    target = read_frame("pairs", ["instance", "target"]).groupby("instance")["target"].first()
    names = target.map(read_frame("targets", ["name"])["name"])
    samples = samples_of(read_table("instances", INSTANCE_COLUMNS), names)
    stretches = stretches_of(samples)
    summary, curves = durations(stretches)
    write_table("time_series", samples[SAMPLE_COLUMNS])
    write_table("stretches", stretches)
    write_table("persistence", summary)
    write_table("stretch_lengths", curves)
