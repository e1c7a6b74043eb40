"""`telemetry`: the feature vector of any time span."""

import math

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_time, parse_size, some_of
from burstlab.design.command_checks import checked_timezone, parsed_option
from burstlab.design.study import Study
from burstlab.ledger import topologies
from burstlab.machine.topology.hosts import expand, host_key
from burstlab.machine.topology.model import best_topology
from burstlab.machine.topology.radius import has_coordinates, job_radius
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.clock import parse_moment
from burstlab.telemetry.features import Vector, feature_vector
from burstlab.telemetry.kept import kept_files
from burstlab.telemetry.metrics import ATTRIBUTES, CPU, REDUCTIONS, TRAFFIC

Row = tuple[str, float, str]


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


def _shown(value: float) -> str:
    if math.isnan(value):
        return "missing"
    return f"{value:.0f}" if value >= 1e5 else f"{value:.6g}"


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
    system = system or study.config.filesystem.system
    radius = [] if nodes is None else _radius_rows(study, nodes)
    own = {"bytes": None if size is None else parsed_option("bytes", size, parse_size), **counts}
    archive = Archive(study.folder, system, note, study.renamed)
    vector = feature_vector(archive, start, end, own)
    if not archive.files:
        fix = "name another with --system" if kept_files(study.folder) else "see `import telemetry`"
        note(f"the study has no telemetry of {system}; {fix}")
    rows = [(name, vector.values[name], vector.notes.get(name, "")) for name in ATTRIBUTES]
    out.print(f"{system}, from {format_time(start)} to {format_time(end)}")
    for name, value, remark in [*rows, *radius, *_reduction_rows(vector)]:
        out.print(f"{name:<22} {_shown(value):>15}  {remark}".rstrip())
