"""Writing a synthetic study: its config, its topology, its runs and what was planted in it."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.bursts.simulation.campaign import Campaign
from burstlab.bursts.simulation.faults import FAULTS, TIMEZONE
from burstlab.bursts.simulation.machine import PROCESSES_PER_NODE, Machine
from burstlab.design.creation import write_config
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.seal import file_run
from burstlab.ledger import topologies

PLANTED = Path("measurements/planted.json")

_CONFIG = """\
# SYNTHETIC: made by `burstlab simulate`. Nothing here was measured, and nothing can be.
# measurements/planted.json says which faults are in it. Edit `analysis` as in any study.
synthetic: true
seed: {seed}
runs: {runs}

filesystem:
  name: SYNTHETIC Titan

clients:
  nodes: {clients}
  processes_per_node: {processes}

launch:
  walltime: 6h

scheduler:
  idle_node_hours: 10

experiments:
{experiments}
analysis:
  timezone: {timezone}
  topology:
    shape: torus
"""
EXPERIMENTS = """\
  single_pipeline: {{burst_sizes: [1MiB, 16MiB, 256MiB, 1GiB], processes: [1, 4]}}
  target_saturation: {{clients: [1, 2, 4, 8, 16, 32], burst_sizes: [64MiB, 256MiB]}}
  server_saturation: {{clients: [1, 2, 4, 7, 14, 28], total_sizes: [7GiB, 14GiB]}}
  striping: {{total_sizes: [960MiB, 3.75GiB], stripe_counts: [1, 4, 16], other_stripe_sizes: []}}
  fan_out: {{processes: [1, 2, 4, 8, 16], total_sizes: [960MiB, 3.75GiB]}}
  many_pairs: {{pairs: [50, 100, 200, {clients}]}}
  target_survey: {{rounds: 2, clients: 48, processes: 2}}
  write_sharing: {{clients: [2, 8, 32], burst_sizes: [1MiB, 16MiB]}}
  time_series: {{rounds: 90}}
  locality: {{pairs: {clients}}}
  xgc_io: {{runs: {few}, rounds: 2, clients: [128, {clients}], burst_sizes: [48KiB, 4MiB, 43MiB]}}
  hacc_io: {{runs: {few}, rounds: 1, clients: [8, 32], particles: [100000, 1000000],
    stripe_counts: [1, 4, 16]}}
  layouts: {{runs: {few}, rounds: 1, clients: [8, 32, 128, {clients}], files_per_node: [1],
    burst_sizes: [48KiB, 4MiB, 64MiB], stripe_counts: [1, 4, 16]}}
  file_creation: {{runs: {few}, rounds: 1, clients: [8, 32, 128, {clients}],
    files_per_process: [1, 16]}}
"""

_FEW_RUNS = 20
Tracker = Callable[[Iterator[runfile.RunFile], int], Iterable[runfile.RunFile]]


def configure(
    folder: Path, machine: Machine, runs: int, seed: int, experiments: str = EXPERIMENTS
) -> Study:
    if (folder / "config.yaml").exists() or any((folder / "measurements").glob("*")):
        raise UserError(
            f"{folder} is a study already, and synthetic data never joins one; name a new folder"
        )
    clients = machine.site.nodes
    sweeps = experiments.format(clients=clients, few=min(runs, _FEW_RUNS))
    site = {"clients": clients, "processes": PROCESSES_PER_NODE, "timezone": TIMEZONE}
    write_config(folder, _CONFIG.format(seed=seed, runs=runs, experiments=sweeps, **site))
    return Study.open(folder)


def chosen_faults(names: Collection[str]) -> list[str]:
    """Return the faults named. Each name may be a list with commas."""
    kinds = [part.strip() for name in names for part in name.split(",")]
    if unknown := [kind for kind in kinds if kind not in FAULTS]:
        raise UserError(f"there is no fault {unknown[0]!r}; choose from {', '.join(FAULTS)}")
    return kinds


def write_runs(campaign: Campaign, track: Tracker = lambda runs, total: runs) -> int:
    """Write the campaign into its study, and return the number of pairs."""
    study, machine, faults = campaign.study, campaign.machine, campaign.faults
    planted = {
        "faults": {kind: FAULTS[kind] for kind in faults.kinds},
        "slowdown": round(1 - faults.factor, 6),
        "slow": faults.names(machine),
    }
    publish(study.folder / PLANTED, json.dumps(planted, indent=1).encode())
    topologies.keep(study.folder, topologies.GIVEN, machine.topology_table().encode())
    pairs = 0
    for run in track(campaign.runs(), len(study.wanted())):
        file_run(study.measurements, run)
        pairs += len(run.tables["pairs"]["instance"])
    return pairs
