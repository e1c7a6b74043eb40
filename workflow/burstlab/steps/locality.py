"""Judge whether the density of a job's nodes matters."""

import pandas as pd

from burstlab.bursts.pairs import read_frame
from burstlab.bursts.placement import kept_topology
from burstlab.bursts.selection import nominal_counts
from burstlab.formats.plan import PROBE
from burstlab.machine.topology.model import Topology
from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation import locality


def _of_applications(
    instances: pd.DataFrame, pairs: pd.DataFrame, names: pd.Series, topology: Topology
) -> None:
    """The same tests for each kernel and application by itself."""
    placements = [pd.DataFrame(columns=["experiment", *locality.SAMPLE_COLUMNS])]
    effects = [pd.DataFrame(columns=["experiment", *locality.COLUMNS])]
    for name, rows in instances.groupby("experiment"):
        writes = locality.widest_writes(rows.assign(burst_bytes=nominal_counts(rows["size_bytes"])))
        _, samples = locality.node_sets(writes, pairs, names, topology)
        placements.append(samples[locality.SAMPLE_COLUMNS].assign(experiment=name))
        effects.append(locality.locality_effects(samples).assign(experiment=name))
    write_table("application_placements", pd.concat(placements).infer_objects())
    write_table("application_locality", pd.concat(effects).infer_objects())


def run(
    practical_size: float, files: list[str], file: str | None, shape: str, size: list[int]
) -> None:
    names = read_frame("nodes")["name"]
    topology = kept_topology(list(names), files, file, shape, size)
    instances = read_table("instances", locality.INSTANCE_COLUMNS)
    pairs = read_frame("pairs", ["instance", "node"])
    probes = instances["role"] == PROBE
    _of_applications(instances[~probes], pairs, names, topology)
    writes = locality.widest_writes(instances[probes])
    sets, samples = locality.node_sets(writes, pairs, names, topology)
    effects = locality.locality_effects(samples)
    write_table("node_sets", sets)
    write_table("locality_samples", samples[locality.SAMPLE_COLUMNS])
    write_table("locality", effects)
    emulated = bool(instances["shared_hosts"].any())
    found = locality.finding(effects, sets, len(names), emulated, topology, practical_size)
    write_finding("locality", vars(found))
