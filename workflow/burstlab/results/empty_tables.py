"""The step that writes the tables of topics without data."""

from pathlib import Path

from burstlab.base.publish import replacing
from burstlab.results.catalog import columns_of


def run(tables: list[Path]) -> None:
    for path in tables:
        with replacing(path) as draft:
            draft.write_text(",".join(columns_of(path.stem)) + "\n")
