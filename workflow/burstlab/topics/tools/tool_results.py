"""The kept results of other tools as one table."""

from pathlib import Path

import pandas as pd

from burstlab.base.messages import say
from burstlab.base.times import iso_times
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table
from burstlab.topics.tools.store import read_kept


def run(study: Path, kept: list[Path], table: Path, files: Path, renamed: dict[str, str]) -> None:
    imported = read_kept(study, from_study(kept))
    for file in imported.files:
        if "problem" in file:
            say(f"{file['path']} is left out: {file['problem']}")
    rows = pd.DataFrame(list(imported.results.values()), columns=columns_of("tool_results"))
    rows = rows.astype({"start": float}).sort_values("start", kind="stable")
    systems = rows["system"].map(lambda name: renamed.get(name, name))
    write_table(table, rows.assign(system=systems, start=iso_times(rows["start"].dropna())))
    write_table(files, pd.DataFrame(imported.files, columns=columns_of("tool_files")))
