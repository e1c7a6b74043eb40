"""`telemetry`: the feature vector of any time span, and its busiest jobs."""

import math

from burstlab.base.errors import UserError
from burstlab.base.terminal import new_table, note, out
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.units import (
    counted,
    format_duration,
    format_rate,
    format_time,
    parse_size,
    percent,
    some_of,
)
from burstlab.design.command_checks import checked_timezone, parsed_option
from burstlab.design.study import Study
from burstlab.ledger import topologies
from burstlab.machine.topology.hosts import expand, host_key
from burstlab.machine.topology.model import best_topology
from burstlab.machine.topology.radius import has_coordinates, job_radius
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.clock import parse_moment
from burstlab.telemetry.features import Vector, feature_vector
from burstlab.telemetry.job_archive import JobArchive
from burstlab.telemetry.job_rates import busiest_first, rates_of
from burstlab.telemetry.kept import known_systems, load_files
from burstlab.telemetry.metrics import ATTRIBUTES, CPU, REDUCTIONS, TRAFFIC
from burstlab.telemetry.readers import lustre_stats
from burstlab.telemetry.snapshots import COUNTERS

Row = tuple[str, float, str]
_MOST_JOBS = 10


def _radius_rows(study: Study, host_list: str) -> list[Row]:
    nodes = parsed_option("nodes", host_list, expand)
    settings = study.config.analysis.topology
    configured = topologies.configured_file(study.folder, settings.file)
    copies = topologies.in_force(study.folder, configured=bool(settings.file) and not configured)
    paths = [*filter(None, [configured]), *(study.folder / copy for copy in copies)]
    topology = best_topology({path: path for path in paths}, nodes, settings.shape, settings.size)
    remark = "no topology with coordinates is imported"
    if topology.network and has_coordinates(topology):
        lacking = [node for node in nodes if host_key(node) not in topology.network.positions]
        remark = f"the topology lacks {some_of(lacking, 3)}"
        remark = remark if lacking else counted(len(nodes), "node")
    radius = job_radius(topology, nodes)
    return [("job_radius", radius.maximum, remark), ("job_radius_mean", radius.mean, "")]


def _reduction_rows(vector: Vector) -> list[Row]:
    """Return each metric's reductions, or one row for a metric that is missing."""
    rows = []
    for metric in (*TRAFFIC, *CPU):
        first, *others = (f"fs_{metric}_{how}" for how in REDUCTIONS)
        rows.append((first, vector.values[first], vector.notes[metric]))
        if not math.isnan(vector.values[first]):
            rows += [(name, vector.values[name], "") for name in others]
    return rows


def _note_earlier_readings(archive: Archive, start: float, end: float) -> None:
    entries = [own for own in archive.entries(start, end) if own.source == lustre_stats.SOURCE]
    again = {own.origin["sha256"] for own in entries if "reading" in own.origin}
    of_mdts = (own.origin for own in entries if own.metric == "opens")
    if files := sorted({origin["file"] for origin in of_mdts if origin["sha256"] not in again}):
        note(
            f"an earlier release read {some_of(files)} without the bytes on MDTs; if files use "
            "Data-on-MDT, the totals are too low until you import that again"
        )


def _shown(value: float) -> str:
    if math.isnan(value):
        return "missing"
    return f"{value:.0f}" if value >= 1e5 else f"{value:.6g}"


def _show_jobs(archive: JobArchive, start: float, end: float) -> None:
    if not (snapshots := archive.around(start, end, None)):
        return out.print("\nNo jobs are known: no snapshot of job_stats is near this time.")
    rates = rates_of(snapshots, start, end)
    if rates.targets.empty:
        fix = "take one snapshot before the span and one after it"
        fix = fix if snapshots.jobs else "it lists no job, so check the clients' `jobid_var`"
        return out.print(f"\nNo jobs are known: job_stats covers under half of this time; {fix}.")
    by_job = busiest_first(rates.jobs).groupby("job")
    totals = by_job[list(COUNTERS)].sum().join(by_job["over_s"].max())
    totals = totals.assign(targets=by_job.size(), most=by_job["target"].first())
    busiest = busiest_first(totals.reset_index()).head(_MOST_JOBS)
    targets = f"{len(rates.targets):,} of {counted(len(snapshots.targets), 'target')}"
    covered = percent(rates.targets["covered"].mean())
    active = counted(len(totals), "active job")
    out.print(f"\njob_stats has {active}. It covers {targets}, for {covered} of this time.")
    table = new_table("Job", "Read", "Written", "Requests/s", "Targets", "Most on")
    for job in busiest.itertuples():
        speeds = format_rate(job.read), format_rate(job.written), f"{job.operations:,.1f}"
        table.add_row(job.job, *speeds, f"{job.targets:,}", job.most)
    if len(busiest):
        out.print(table)
    if (longest := busiest["over_s"].max()) > end - start:
        out.print(f"A job's pace is taken to be steady over up to {format_duration(longest)}.")
    if rates.targets["forgotten"].any():
        out.print("Jobs that ended over 10 minutes before a snapshot may be missing.")


def show_features(
    study: Study,
    span: tuple[str, str],
    nodes: str | None,
    timezone: str | None,
    system: str | None,
    size: str | None,
    **counts: int | None,
) -> None:
    zone = checked_timezone(timezone) or study.config.analysis.timezone
    start, end = parse_moment("--start", span[0], zone), parse_moment("--end", span[1], zone)
    if end <= start:
        raise UserError(f"--end ({format_time(end)}) must be after --start ({format_time(start)})")
    known = [study.config.filesystem.system, *study.joined_names, *known_systems(study.folder)]
    (system,) = spelled_as(known, [system or known[0]]).values()
    radius = [] if nodes is None else _radius_rows(study, nodes)
    own = {"bytes": None if size is None else parsed_option("bytes", size, parse_size), **counts}
    archive = Archive(study.folder, system, note, study.joined_names)
    vector = feature_vector(archive, start, end, own)
    of_jobs = JobArchive(study.folder, system, note, study.joined_names)
    if not archive.files and not of_jobs.files:
        fix = "name another with --system" if load_files(study.folder) else "see `import telemetry`"
        note(f"the study has no telemetry of {system}; {fix}")
    rows = [(name, vector.values[name], vector.notes.get(name, "")) for name in ATTRIBUTES]
    out.print(f"{system}, from {format_time(start)} to {format_time(end)}")
    rows = [*rows, *radius, *_reduction_rows(vector)]
    for name, value, remark in radius if of_jobs.files and not archive.files else rows:
        out.print(f"{name:<22} {_shown(value):>15}  {remark}".rstrip())
    _note_earlier_readings(archive, start, end)
    if of_jobs.files:
        _show_jobs(of_jobs, start, end)
