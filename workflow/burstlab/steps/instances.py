"""Write the instance table, in the order of pairs.h5."""

from burstlab.analysis.instances import COLUMNS, add_effective_bandwidths, mark_counted
from burstlab.steps.summary import read_summary
from burstlab.store.tables import iso_times, read_table, write_table


def run(percentile: float, bandwidth: float | None) -> None:
    table = mark_counted(read_summary(), read_table("runs")["counted"])
    table = add_effective_bandwidths(table, percentile, bandwidth)
    write_table("instances", table.assign(start=iso_times(table["start"]))[COLUMNS])
