"""The daily probes as observations, with a row for every probe on a day that gave no result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.bursts.facts import FACTS
from burstlab.bursts.selection import aggregations, as_asked
from burstlab.bursts.topology import kept_topology
from burstlab.formats import runfile
from burstlab.formats.aggregation import NOT_COLLECTIVE
from burstlab.ledger.coverage import BY_A_NOTE
from burstlab.ledger.unpacked import read_runs
from burstlab.machine.topology.model import Topology
from burstlab.machine.topology.radius import job_radius
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.telemetry.failover import overloaded_servers

EXPERIMENT = "daily"
RUN_ATTRIBUTES = ["fullness", "overloaded_servers", "job_radius"]
COLUMNS = columns_of("daily")
_REASONS = {
    "ok": "a file was misplaced",
    "failed": "a burst failed (see failures.csv)",
    "at_least": "a burst was cut off too early to tell anything",
}
_PASSING_FACTS = ["commit", "seed"]
"""They change without anything changing for the probes."""


def probe_name(motif: str, direction: str) -> str:
    return "bdcats_read" if (motif, direction) == ("vpic", "read") else f"{motif}_{direction}"


def _day(run: pd.Series) -> pd.Series:
    return run.astype("str").str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)


def facts_by_job(nodes: pd.DataFrame) -> pd.DataFrame:
    """Return each job's provenance. Where its nodes differ, all their values stand."""
    probes = nodes[nodes["application"].isna()].drop(columns=_PASSING_FACTS)
    facts = probes.set_index("job").filter(items=list(FACTS))
    mixed = facts.index.duplicated(keep=False)  # Joining takes a call for each fact of each job.
    joined = (
        facts[mixed].groupby("job").agg(lambda own: " | ".join(sorted(set(own.dropna()))) or None)
    )
    return pd.concat([facts[~mixed], joined.astype(facts.dtypes)]).sort_index()


def results(
    instances: pd.DataFrame, of_attempts: pd.DataFrame, facts: pd.DataFrame
) -> pd.DataFrame:
    """Return the daily rows. `of_attempts` has `RUN_ATTRIBUTES` by job. A burst that was cut off
    counts at its bound, if that is already low: the worst days must not go missing."""
    motifs = instances["setting"].astype("str").str.replace(r"^motif=|;hdf5=\w+$", "", regex=True)
    names = pd.Series(map(probe_name, motifs, instances["direction"]), instances.index, "str")
    ways = aggregations(instances)
    names = names.mask(ways.isin(NOT_COLLECTIVE), names + "_" + ways)
    counts, finished = instances["counted"].astype(bool), instances["status"] == "ok"
    flagged = finished & instances["placed_as_asked"].astype(bool) & ~counts
    reasons = instances["status"].map(_REASONS).mask(flagged, "its run is flagged (see runs.csv)")
    start = pd.to_datetime(instances["start"], format="ISO8601", utc=True)
    end = start + pd.to_timedelta(instances["seconds"].astype(float), unit="s")
    device_bytes = instances["device_bytes"].where(instances["device_bytes"] > 0)
    rows = instances.assign(
        probe=names.mask(instances["cached"].astype(bool), names + "_cached"),
        day=_day(instances["run"]),
        status=instances["status"].where(counts, "failed").mask(flagged, "missed"),
        reason=reasons.mask(counts),
        end=end.dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        bytes_per_s=instances["aggregate_bytes_per_s"].where(counts),
        operations=instances["calls"].where(instances["calls"] > 0),
        coverage_bandwidth=(instances["bytes"] / device_bytes).where(finished & counts),
    )
    # Files are opened before the timed span, and nothing in it asks for their status.
    return rows.join(of_attempts, on="job").join(facts, on="job").reindex(columns=COLUMNS)


def with_absences(
    rows: pd.DataFrame, coverage: pd.DataFrame, system: str, planned: Sequence[str]
) -> pd.DataFrame:
    """Add a row for each probe, also of those `planned`, that a day in `coverage` lacks."""
    over = coverage[coverage["state"].isin(["done", "failed", "missed"])]
    over = over[over["reason"] != BY_A_NOTE]
    days = over[[]].assign(day=_day(over["run"]), status=over["state"].replace("done", "missed"))
    days["reason"] = over["reason"].astype("str").fillna("it was skipped")
    plain = as_asked(rows["probe"])
    names = {name: name for name in planned} | dict(zip(plain, rows["probe"], strict=True))
    probes = pd.DataFrame(names.items(), columns=["plain", "probe"], dtype="str")
    every = days.drop_duplicates("day").merge(probes, how="cross")
    there = pd.MultiIndex.from_arrays([rows["day"], plain])
    absent = every[~pd.MultiIndex.from_frame(every[["day", "plain"]]).isin(there)]
    both = pd.concat([rows, absent.assign(system=system).reindex(columns=COLUMNS)])
    return both.sort_values(["day", "start", "probe"], ignore_index=True)


_READ_COLUMNS = {"nodes": ["name"], "targets": ["name", "server", "fullness"]}


def _attributes(run: runfile.RunFile, topology: Topology) -> list[float]:
    """Return `RUN_ATTRIBUTES`, as the back end saw the file system when the job began."""
    targets, lustre = run.tables["targets"], run.header.backend == "lustre"
    fullness = np.fmax.reduce(targets["fullness"], initial=np.nan)
    servers = dict(zip(targets["name"].tolist(), targets["server"].tolist(), strict=True))
    radius = job_radius(topology, run.tables["nodes"]["name"].tolist()).maximum
    return [
        run.provenance.get("fullness", np.nan) if np.isnan(fullness) else fullness,
        overloaded_servers(servers) if lustre else np.nan,
        radius if run.header.hosts >= run.header.clients else np.nan,
    ]


def run(
    study: Path,
    instances: Path,
    runs: Path,
    coverage: Path,
    provenance: Path,
    topologies: Path,
    table: Path,
    system: str,
    motifs: list[str],
    directions: list[str],
    topology: dict[str, Any],
) -> None:
    """`motifs` and `directions` are those that the config asks for."""
    only = [EXPERIMENT]
    attempts = read_table(runs, experiments=only)
    if attempts.empty and not motifs:
        return write_table(table, pd.DataFrame(columns=COLUMNS))
    files = list(read_runs(study, list(attempts["path"]), _READ_COLUMNS, EXPERIMENT))
    hosts = sorted({name for file in files for name in file.tables["nodes"]["name"].tolist()})
    network = kept_topology(study, topologies, hosts, topology)
    by_job = {file.header.job: _attributes(file, network) for file in files}
    rows = results(
        read_table(instances, experiments=only),
        pd.DataFrame(by_job.values(), list(by_job), RUN_ATTRIBUTES, float),
        facts_by_job(read_table(provenance)),
    )
    probes = [probe_name(motif, direction) for motif in motifs for direction in directions]
    write_table(table, with_absences(rows, read_table(coverage, experiments=only), system, probes))
