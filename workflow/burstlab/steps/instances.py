"""Write the instance table, in the order of pairs.h5."""

import pandas as pd

from burstlab.base.times import iso_times
from burstlab.bursts.instances import COLUMNS, add_effective_bandwidths, mark_counted
from burstlab.bursts.summary_file import kept_summary
from burstlab.results.tables import keep_parsed, read_table, write_table


def _table(percentile: float, bandwidth: float | None) -> pd.DataFrame:
    table = mark_counted(kept_summary(), read_table("runs")["counted"])
    table = add_effective_bandwidths(table, percentile, bandwidth)
    return table.assign(start=iso_times(table["start"]))[COLUMNS]


def run(percentile: float, bandwidth: float | None) -> None:
    write_table("instances", _table(percentile, bandwidth))
    keep_parsed("instances")
