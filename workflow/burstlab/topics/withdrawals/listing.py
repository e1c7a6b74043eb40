"""The table of withdrawn imports."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from burstlab.base.units import format_time
from burstlab.ledger.withdrawals import in_force
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table


def run(kept: list[Path], table: Path, without_data: list[str]) -> None:
    """`without_data` names the tables that no rule writes now. One that is still there shows what
    was withdrawn, and goes."""
    changes, by_change = in_force(kept), defaultdict(list)
    for file, change in changes.items():
        by_change[change.time, change.of_import].append(file)
    rows = []
    for _, files in sorted(by_change.items()):
        change = changes[files[0]]
        what = change.what if len(files) == len(change.files) else f"part of {change.what}"
        when = format_time(change.time)
        rows.append((change.of_import, change.kind, what, len(files), when, change.reason))
    write_table(table, pd.DataFrame(rows, columns=columns_of("withdrawals")))
    for name in without_data:
        table.with_stem(name).unlink(missing_ok=True)
