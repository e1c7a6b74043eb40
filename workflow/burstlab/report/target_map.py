"""The map on the first screen: every target, in a box for its server."""

from collections import Counter
from dataclasses import dataclass

from burstlab.report.parts import URGENCY, Part, Parts

_MOST_NAMED, _MOST_LABELS = 24, 8
_AREA_PX = 125_000
"""What the cells may cover together, so that the map fits the first screen."""
_SMALLEST_PX, _LARGEST_PX = 4, 22


@dataclass(frozen=True)
class Box:
    server: Part | None
    targets: list[Part]
    labelled: bool


@dataclass(frozen=True)
class TargetMap:
    boxes: list[Box]
    counts: dict[str, int]
    """Of targets, by severity."""
    named: bool
    """Whether there is room for the targets' names."""
    cell_px: int


def target_map(parts: Parts) -> TargetMap | None:
    if not (targets := parts.of_kind("target")):
        return None
    behind: dict[str, list[Part]] = {server.name: [] for server in parts.of_kind("server")}
    for target in targets:
        behind.setdefault(target.server, []).append(target)
    behind = {name: own for name, own in behind.items() if own}
    servers = {name: parts["server", name] for name in behind if name}
    flagged = [name for name, server in servers.items() if server.severity in URGENCY[:2]]
    flagged.sort(key=lambda name: URGENCY.index(servers[name].severity))
    labelled = servers.keys() if len(servers) <= 2 * _MOST_LABELS else flagged[:_MOST_LABELS]
    counts = Counter(target.severity for target in targets)
    # A box's frame and gap take about as much room as a cell.
    cell_px = int((_AREA_PX / (len(targets) + len(behind))) ** 0.5) - 1
    return TargetMap(
        [Box(servers.get(name), own, name in labelled) for name, own in behind.items()],
        {severity: counts[severity] for severity in URGENCY if counts[severity]},
        len(targets) <= _MOST_NAMED,
        min(max(cell_px, _SMALLEST_PX), _LARGEST_PX),
    )
