"""Which of a server's devices to add up, so that each byte counts once.

iostat does not say what is built on what, so this goes by the kernel's names.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

DISKS, STACKED, LOOPS, NOT_STORAGE = range(4)
_LAYERS = {
    DISKS: re.compile(
        r"((sd|vd|xvd|hd|dasd|scini|sfa)[a-z]+|nvme\d+(c\d+)?n\d+|(mmcblk|pmem|rbd|nbd)\d+"
        r"|cciss[/!]c\d+d\d+)(p?\d+)?"
    ),
    LOOPS: re.compile(r"loop\d+(p\d+)?"),
    NOT_STORAGE: re.compile(r"(z?ram|sr|scd|fd)\d+"),
}
_PARTITION = re.compile(r"((?:sd|vd|xvd|hd|dasd|scini|sfa|mpath)[a-z]+)\d+|(.*)p\d+|(.*)-part\d+")
_NVME_PATH = re.compile(r"(nvme\d+)c\d+(n\d+)")


@dataclass(frozen=True)
class Choice:
    counted: list[str]
    layer: int
    reasons: dict[str, str]
    """Why each of the others is left out."""


def layer_of(device: str) -> int:
    """Return a device's layer. Volumes and groups have free names, so the unknown is stacked."""
    return next((layer for layer, pattern in _LAYERS.items() if pattern.fullmatch(device)), STACKED)


def _matches(server: str, device: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, p) for p in patterns for name in (device, f"{server}:{device}"))


def _parent(device: str, among: set[str]) -> str:
    if not (match := _PARTITION.fullmatch(device)):
        return ""
    wholes = *match.groups(), device.rpartition("p")[0], device.rpartition("-part")[0]
    return next((name for name in wholes if name in among), "")


def choose(
    server: str, devices: Sequence[str], include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Choice:
    """Choose the lowest layer that was recorded, unless `include` names the devices."""
    left = {name for name in devices if not include or _matches(server, name, include)}
    reasons = {name: "not included" for name in devices if name not in left}
    with_paths = {"".join(match.groups()) for name in left if (match := _NVME_PATH.fullmatch(name))}
    layer = min(map(layer_of, left), default=DISKS)
    for device in sorted(left):
        names = device, _NVME_PATH.sub(r"\1\2", device)
        if parent := _parent(device, left):
            reasons[device] = f"a partition of {parent}"
        elif device in with_paths:
            reasons[device] = "its paths are counted"
        elif not include and layer_of(device) == NOT_STORAGE:
            reasons[device] = "not storage"
        elif not include and layer_of(device) > layer:
            reasons[device] = "built on other devices"
        elif any(_matches(server, name, exclude) for name in names):
            reasons[device] = "excluded"
    return Choice([name for name in devices if name not in reasons], layer, reasons)
