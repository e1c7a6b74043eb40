"""A config that means the same on another machine, with the files that it names for analysis."""

from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from burstlab.config.load import read_yaml
from burstlab.design.study import Study
from burstlab.ledger import darshan, topologies
from burstlab.packing.archive import Entry

CONFIG = "config.yaml"
ORIGIN = "origin"
_TOPOLOGY = f"{ORIGIN}/topology"


def _topology(study: Study) -> Path | None:
    """The file that an analysis would read now. Elsewhere, its path may name another machine's."""
    if not (file := study.config.analysis.topology.file):
        return None
    found = topologies.configured_file(study.folder, file)
    return found or study.folder / topologies.in_force(study.folder, configured=True)[0]


def _mounts(study: Study) -> list[str]:
    """The probed file system's mount points as the Darshan logs have them, if finding them takes
    the study's place or its private key."""
    if not darshan.kept_files(study.folder, darshan.LOGS):
        return []
    from burstlab.store.darshan import Pseudonyms, probed_mounts, read_logs

    configured, path = study.config.analysis.darshan.mounts, study.config.filesystem.path
    by_place = not configured and path and not Path(path).is_absolute()
    if not (by_place or Pseudonyms.of_study(study.folder).key):
        return []
    seen = list(read_logs(study.folder).groups["mount"].unique())
    found = probed_mounts(study.folder, seen, configured, path)
    return found or (["none of the logs' mount points"] if by_place else [])


def _with(path: Path, changes: dict[str, object]) -> bytes:
    document = read_yaml(path)
    for key, value in changes.items():
        *headings, name = key.split(".")
        section: Any = document
        for heading in headings:
            section[heading] = section.get(heading) or {}
            section = section[heading]
        section[name] = value
    text = BytesIO()
    YAML().dump(document, text)
    return text.getvalue()


def portable_config(study: Study) -> tuple[list[Entry], list[str]]:
    """The files, and the keys that had to change. The config as it was then goes along too."""
    config, settings = study.folder / CONFIG, study.config.analysis
    changes: dict[str, object] = {}
    entries = []
    if topology := _topology(study):
        entries.append(Entry(_TOPOLOGY, topology))
        if settings.topology.file != _TOPOLOGY:
            changes["analysis.topology.file"] = _TOPOLOGY
    if (mounts := _mounts(study)) and mounts != settings.darshan.mounts:
        changes["analysis.darshan.mounts"] = mounts
    original = config if changes else study.folder / ORIGIN / CONFIG
    if original.is_file():
        entries.append(Entry(f"{ORIGIN}/{CONFIG}", original))
    return [Entry(CONFIG, _with(config, changes) if changes else config), *entries], [*changes]
