"""`results/analysed.json`: what the results were made from, so that stale ones can be told.

It goes by names and content. Dates do not survive a copy, and `work/` may be deleted.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from burstlab.base.publish import replacing
from burstlab.design.study import Study
from burstlab.ledger import jobs, topologies
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.topics.alerts import kept as alerts

PATH = Path("results/analysed.json")
FORMAT_VERSION = 1
WATCHED = ("components", "suspects", "target_history", "changes", "observations")
"""The tables that alerts rest on."""

_NOT_MEASUREMENTS = (jobs.FOLDER_NAME, alerts.FOLDER.name, topologies.FOLDER.name)
_DECIDING = {"practical_size", "conditions", "components", "year"}


def _digest(names: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(names)).encode()).hexdigest()


def _checksum(study: Path, table: str) -> str:
    with (study / "results/tables" / f"{table}.csv").open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _kept(study: Study) -> str:
    """The measurements that are not run files. They never change, so their names will do."""
    folders = [it for it in study.measurements.glob("_*") if it.name not in _NOT_MEASUREMENTS]
    files = [it for folder in folders for it in folder.rglob("[!.]*") if it.is_file()]
    return _digest([file.relative_to(study.measurements).as_posix() for file in files])


def basis(study: Study) -> dict[str, Any]:
    """All that the verdicts depend on but the run files, which a workflow may still add to."""
    settings = study.config.analysis.model_dump(mode="json", include=_DECIDING)
    return {"selection": study.selection, "settings": settings, "kept": _kept(study)}


def _runs(attempts: Sequence[Attempt]) -> str:
    return _digest([f"{it.path} {it.job} {it.start}" for it in attempts])


@dataclass(frozen=True)
class Analysed:
    selection: dict[str, Any]
    settings: dict[str, Any]
    kept: str
    runs: str
    tables: dict[str, str]
    """Their checksums. An analysis that fails halfway leaves some tables new and some old."""
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, study: Path, made_from: dict[str, Any], tables: Sequence[str]) -> "Analysed":
        attempts = Inventory.load(study).attempts_of(**made_from["selection"])
        checksums = {table: _checksum(study, table) for table in tables}
        return cls(**made_from, runs=_runs(attempts), tables=checksums)

    def save(self, study: Path) -> None:
        with replacing(study / PATH) as draft:
            draft.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, study: Path) -> "Analysed | None":
        try:
            found = cls(**json.loads((study / PATH).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        return found if found.format_version == FORMAT_VERSION else None

    def unusable(self, study: Study) -> str:
        """Why these results say nothing about the study as it is configured, if so."""
        now = basis(study)
        if (campaign := self.selection["campaign"]) != study.config.campaign:
            return f"the results are of campaign {campaign}, not {study.config.campaign}"
        if (self.selection, self.settings) != (now["selection"], now["settings"]):
            return "the config has changed since the analysis"
        for table, checksum in self.tables.items():
            try:
                if _checksum(study.folder, table) != checksum:
                    return f"results/tables/{table}.csv is not that of the last whole analysis"
            except FileNotFoundError:
                return f"results/tables/{table}.csv is missing"
        return ""

    def behind(self, study: Study, inventory: Inventory) -> bool:
        attempts = inventory.attempts_of(**self.selection)
        return (self.runs, self.kept) != (_runs(attempts), _kept(study))
