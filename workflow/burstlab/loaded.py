"""What `burstlab.load` returns: a study's measurements and results, for a notebook or a script."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.plugins import topics
from burstlab.bursts.export import COLUMNS, pair_tables
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import declared_tables, table_in
from burstlab.results.tables import read_table

_DTYPES = {"text": "str", "int": "int64", "float": "float64", "bool": "bool"}


class LoadedStudy:
    """Tables, findings and provenance are those of the latest analysis."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._study = Study.open(Path(folder))
        self.folder = self._study.folder

    def pairs(self) -> pd.DataFrame:
        """Return the table that `burstlab export pairs` writes, straight from the measurements."""
        attempts = take_inventory(self.folder, read_only=True).attempts
        parts = list(pair_tables(self._study, attempts)) or [pd.DataFrame(columns=COLUMNS)]
        rows = pd.concat(parts, ignore_index=True)
        return rows.mask(rows.isin([""]))

    def table(self, name: str) -> pd.DataFrame:
        """Return `results/tables/NAME.csv`. A topic without data gives its columns and no rows."""
        name = name.removesuffix(".csv")
        if not (topic := next((topic for topic in topics() if name in topic.tables), None)):
            raise UserError(
                f"there is no table {name!r}; choose from {', '.join(declared_tables())}"
            )
        if topic.optional and topic.kept and not topic.kept(self._study):
            rows = pd.DataFrame(columns=list(topic.tables[name].types))
        else:
            rows = read_table(self._analysed(table_in(self.folder, name)))
        if len(rows):
            return rows
        return rows.astype(
            {column: _DTYPES[kind] for column, kind in topic.tables[name].types.items()}
        )

    def findings(self) -> dict[str, dict[str, Any]]:
        return dict(json.loads(self._analysed(self.folder / "results/findings.json").read_text()))

    def provenance(self) -> dict[str, Any]:
        return dict(json.loads(self._analysed(self.folder / "results/provenance.json").read_text()))

    def _analysed(self, path: Path) -> Path:
        if not path.exists():
            raise UserError(f"there is no {path} yet; run `burstlab analyse {self.folder}`")
        return path
