"""Whether the results are still those of the study as it is."""

from typing import Any

from burstlab.design.study import Study
from burstlab.ledger import jobs, topologies
from burstlab.ledger.inventory import Inventory
from burstlab.results.catalog import table_in
from burstlab.topics.alerts import kept
from burstlab.topics.alerts.analysed import Analysed, checksum, digest, digest_of_runs

_NOT_MEASUREMENTS = (jobs.FOLDER_NAME, kept.FOLDER.name, topologies.FOLDER.name, "_experiments")
_DECIDING = {"practical_size", "conditions", "components", "year", "alerts"}


def _kept(study: Study) -> str:
    """A hash of the measurements that are not run files. They never change, so names will do."""
    folders = [path for path in study.measurements.glob("_*") if path.name not in _NOT_MEASUREMENTS]
    files = [path for folder in folders for path in folder.rglob("[!.]*") if path.is_file()]
    return digest(file.relative_to(study.measurements).as_posix() for file in files)


def basis(study: Study) -> dict[str, Any]:
    """All that the verdicts depend on but the run files, which a workflow may still add to."""
    settings = study.config.analysis.model_dump(mode="json", include=_DECIDING)
    further = {"renamed": study.joined_names, "notes": study.notes}
    settings |= {key: value for key, value in further.items() if value}
    return {"selection": study.selection, "settings": settings, "kept": _kept(study)}


def why_unusable(analysed: Analysed, study: Study) -> str:
    """Why these results say nothing about the study as it is configured; empty if they do."""
    now = basis(study)
    if (campaign := analysed.selection["campaign"]) != study.config.campaign:
        return f"the results are of campaign {campaign}, not {study.config.campaign}"
    if "histories" not in analysed.tables:
        return "the results are those of an earlier burstlab"
    if (analysed.selection, analysed.settings) != (now["selection"], now["settings"]):
        return "the config has changed since the analysis"
    for table, recorded in analysed.tables.items():
        try:
            if checksum(table_in(study.folder, table)) != recorded:
                return f"results/tables/{table}.csv is not that of the last whole analysis"
        except FileNotFoundError:
            return f"results/tables/{table}.csv is missing"
    return ""


def is_behind(analysed: Analysed, study: Study, inventory: Inventory) -> bool:
    """Whether the measurements have changed since the analysis."""
    attempts = inventory.attempts_of(**analysed.selection)
    return (analysed.runs, analysed.kept) != (digest_of_runs(attempts), _kept(study))
