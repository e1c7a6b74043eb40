"""`import telemetry`, and `telemetry`: the feature vector of any time span."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import starmap
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out, progress_bar
from burstlab.base.units import counted, format_time, parse_size, some_of
from burstlab.design.command_checks import checked_timezone, parsed_option
from burstlab.design.study import Study
from burstlab.ledger import topologies
from burstlab.ledger.zone import keeping_zone
from burstlab.machine.topology.hosts import expand, host_key
from burstlab.machine.topology.model import best_topology
from burstlab.machine.topology.radius import has_coordinates, job_radius
from burstlab.telemetry import importing as importer
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.clock import parse_moment
from burstlab.telemetry.features import Vector, feature_vector
from burstlab.telemetry.kept import kept_files
from burstlab.telemetry.metrics import ATTRIBUTES, CPU, REDUCTIONS, TRAFFIC
from burstlab.telemetry.series import Series

Row = tuple[str, float, str]


def _summary(path: Path, system: str, added: list[Series]) -> str:
    if not added:
        return f"Already there: {path}"
    times = [series.samples["time"][place] for series in added for place in (0, -1)]
    period = " to ".join(dict.fromkeys(map(format_time, (min(times), max(times)))))
    sources = ", ".join(dict.fromkeys(series.source for series in added))
    metrics = ", ".join(dict.fromkeys(series.metric for series in added))
    samples = counted(sum(len(series.samples) for series in added), "sample")
    what = f"{samples} of {metrics}, {period}"
    return f"Imported {path} ({sources}) for {system}: {what}"


def import_telemetry(folder: Path, files: Sequence[Path], options: importer.Options) -> None:
    checked_timezone(options.timezone)
    with keeping_zone(folder, options.timezone, note), progress_bar() as bar:
        track = partial(bar.track, description="Importing")
        imported = importer.import_telemetry(folder, files, options, note, track)
        lines = list(starmap(_summary, imported))
    out.print("\n".join(lines))


def _radius_rows(study: Study, host_list: str) -> list[Row]:
    nodes = parsed_option("nodes", host_list, expand)
    settings = study.config.analysis.topology
    configured = topologies.configured_file(study.folder, settings.file)
    copies = topologies.in_force(study.folder, configured=bool(settings.file) and not configured)
    paths = [*filter(None, [configured]), *(study.folder / copy for copy in copies)]
    topology = best_topology({path: path for path in paths}, nodes, settings.shape, settings.size)
    said = "no topology with coordinates is imported"
    if topology.network and has_coordinates(topology):
        lacking = [node for node in nodes if host_key(node) not in topology.network.positions]
        said = f"the topology lacks {some_of(lacking, 3)}"
        said = said if lacking else counted(len(nodes), "node")
    radius = job_radius(topology, nodes)
    return [("job_radius", radius.maximum, said), ("job_radius_mean", radius.mean, "")]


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
    archive = Archive(study.folder, system, note)
    vector = feature_vector(archive, start, end, own)
    if not archive.files:
        fix = "name another with --system" if kept_files(study.folder) else "see `import telemetry`"
        note(f"the study has no telemetry of {system}; {fix}")
    rows = [(name, vector.values[name], vector.notes.get(name, "")) for name in ATTRIBUTES]
    out.print(f"{system}, from {format_time(start)} to {format_time(end)}")
    for name, value, said in [*rows, *radius, *_reduction_rows(vector)]:
        out.print(f"{name:<22} {_shown(value):>15}  {said}".rstrip())
