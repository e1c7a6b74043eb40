"""Write the instance table, in the order of pairs.h5."""

import pandas as pd

from burstlab.analysis.instances import COLUMNS, add_effective_bandwidths, mark_counted
from burstlab.store.summary import kept_summary
from burstlab.store.tables import keep_parsed, read_table, write_table
from burstlab.store.times import iso_times


def _table(percentile: float, bandwidth: float | None) -> pd.DataFrame:
    table = mark_counted(kept_summary(), read_table("runs")["counted"])
    table = add_effective_bandwidths(table, percentile, bandwidth)
    return table.assign(start=iso_times(table["start"]))[COLUMNS]


def run(percentile: float, bandwidth: float | None) -> None:
    write_table("instances", _table(percentile, bandwidth))
    keep_parsed("instances")
