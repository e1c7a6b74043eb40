"""Tabulate the daily probes' results, and the days that gave none."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.bursts.placement import kept_topology
from burstlab.bursts.provenance import FACTS
from burstlab.formats import runfile
from burstlab.machine.topology.model import Topology
from burstlab.machine.topology.radius import job_radius
from burstlab.results.tables import read_table, write_table
from burstlab.telemetry.failover import overloaded_servers
from burstlab.topics.history import daily

_COLUMNS = {"nodes": ["name"], "targets": ["name", "server", "fullness"]}


def _attributes(run: runfile.RunFile, topology: Topology) -> list[float]:
    """As the back end saw the file system when the job began."""
    targets, lustre = run.tables["targets"], run.header.backend == "lustre"
    fullness = pd.Series(targets["fullness"]).max()
    servers = dict(zip(targets["name"].tolist(), targets["server"].tolist(), strict=True))
    real_nodes = run.header.hosts >= run.header.clients
    return [
        run.provenance.get("fullness", np.nan) if np.isnan(fullness) else fullness,
        overloaded_servers(servers) if lustre else np.nan,
        job_radius(topology, run.tables["nodes"]["name"].tolist()).maximum
        if real_nodes
        else np.nan,
    ]


def run(system: str, planned: list[list[str]], **placement: Any) -> None:
    """`planned` has the motif and direction of each probe that the config asks for."""
    only = [daily.EXPERIMENT]
    attempts = read_table("runs", experiments=only)
    if attempts.empty and not planned:
        write_table("daily", pd.DataFrame(columns=daily.COLUMNS))
        return
    runs = [runfile.read(Path(path), _COLUMNS) for path in attempts["path"]]
    hosts = sorted({name for it in runs for name in it.tables["nodes"]["name"].tolist()})
    topology = kept_topology(hosts, **placement)
    by_job = {it.header.job: _attributes(it, topology) for it in runs}
    rows = daily.results(
        read_table("instances", experiments=only),
        pd.DataFrame(by_job.values(), list(by_job), daily.RUN_ATTRIBUTES, float),
        daily.facts_by_job(read_table("provenance", text=FACTS)),
    )
    names = [daily.probe_name(*probe) for probe in planned]
    coverage = read_table("coverage", experiments=only)
    write_table("daily", daily.with_absences(rows, coverage, system, names))
