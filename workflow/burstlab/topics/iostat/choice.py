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
    """Names of device-mapper volumes and of groups are free, so all unknown ones are stacked."""
    return next((layer for layer, it in _LAYERS.items() if it.fullmatch(device)), STACKED)


def _matches(server: str, device: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(device, it) or fnmatchcase(f"{server}:{device}", it) for it in patterns)


def _parent(device: str, among: set[str]) -> str:
    match = _PARTITION.fullmatch(device)
    wholes = [device.rpartition("p")[0], device.rpartition("-part")[0]] if match else []
    return next((it for it in [*(match.groups() if match else ()), *wholes] if it in among), "")


def choose(
    server: str, devices: Sequence[str], include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Choice:
    """The lowest layer that was recorded, unless `include` names the devices."""
    reasons = {
        it: "not included" for it in devices if include and not _matches(server, it, include)
    }
    left = {it for it in devices if it not in reasons}
    with_paths = {"".join(match.groups()) for it in left if (match := _NVME_PATH.fullmatch(it))}
    layer = min(map(layer_of, left), default=DISKS)
    for device in sorted(left):
        if parent := _parent(device, left):
            reasons[device] = f"a partition of {parent}"
        elif device in with_paths:
            reasons[device] = "its paths are counted"
        elif not include and layer_of(device) == NOT_STORAGE:
            reasons[device] = "not storage"
        elif not include and layer_of(device) > layer:
            reasons[device] = "built on other devices"
        elif any(_matches(server, it, exclude) for it in (device, _NVME_PATH.sub(r"\1\2", device))):
            reasons[device] = "excluded"
    return Choice([it for it in devices if it not in reasons], layer, reasons)
