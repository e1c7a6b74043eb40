"""Judge whether the density of a job's nodes matters."""

from pathlib import Path

from burstlab.analysis import locality
from burstlab.ledger.topologies import CONFIGURED
from burstlab.store.findings import write_finding
from burstlab.store.pairs import read_frame
from burstlab.store.tables import read_table, write_table
from burstlab.topology.model import best_topology


def run(
    practical_size: float, files: list[str], file: str | None, shape: str, size: list[int]
) -> None:
    names = read_frame("nodes")["name"]
    # A mistake in the copy of the config's file is reported under the name that the user knows.
    shown = {Path(it): Path(file if file and CONFIGURED in Path(it).name else it) for it in files}
    topology = best_topology(shown, list(names), shape, size)
    instances = read_table("instances", locality.INSTANCE_COLUMNS)
    pairs = read_frame("pairs", ["instance", "node"])
    sets, samples = locality.node_sets(locality.widest_writes(instances), pairs, names, topology)
    effects = locality.locality_effects(samples)
    write_table("node_sets", sets)
    write_table("locality_samples", samples[locality.SAMPLE_COLUMNS])
    write_table("locality", effects)
    emulated = bool(instances["shared_hosts"].any())
    found = locality.finding(effects, sets, len(names), emulated, topology, practical_size)
    write_finding("locality", vars(found))
