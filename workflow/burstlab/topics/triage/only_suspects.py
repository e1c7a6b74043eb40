"""The step that writes suspects.csv in a study that has only triages."""

from pathlib import Path

from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table


def run(triage: Path, suspects: Path) -> None:
    write_table(suspects, read_table(triage)[columns_of("suspects")])
