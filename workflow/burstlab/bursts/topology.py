"""The study's topology, for the steps that ask where nodes are."""

import json
from pathlib import Path
from typing import Any

from burstlab.base.publish import write_json
from burstlab.base.textfiles.text import MOST_MAP_BYTES, read_bytes
from burstlab.ledger.topologies import CONFIGURED, configured_file, in_force, keep
from burstlab.machine.topology.model import Topology, best_topology


def run(study: Path, topologies: Path, file: str | None, checksums: list[str]) -> None:
    """List the topologies in force. `checksums` only makes another topology rerun the step."""
    if path := configured_file(study, file):
        keep(study, CONFIGURED, read_bytes(path, MOST_MAP_BYTES))
    write_json(topologies, in_force(study, configured=bool(file)))


def kept_topology(
    study: Path, topologies: Path, hosts: list[str], settings: dict[str, Any]
) -> Topology:
    """Read the files that `topologies` lists. `settings` is the config's `analysis.topology`."""
    # A mistake in the copy of the config's file is reported under the name that the user knows.
    shown = {
        study / name: Path(settings["file"] if CONFIGURED in Path(name).name else name)
        for name in json.loads(topologies.read_text())
    }
    return best_topology(shown, hosts, settings["shape"], settings["size"])
