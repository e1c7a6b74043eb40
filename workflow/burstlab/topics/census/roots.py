"""The directories to count, and the mounts below them that the walk stays out of."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.machine.filesystems.hung import unless_hung
from burstlab.machine.filesystems.mounts import MOUNTINFO, mount_of

Identity = tuple[int, int]
"""Device and inode number."""


@dataclass(frozen=True)
class Root:
    path: bytes
    identity: Identity
    mount: dict[str, str]
    """Its `type` and `options`."""

    @property
    def as_path(self) -> Path:
        return Path(os.fsdecode(self.path))


def shown(path: bytes) -> str:
    """Return printable text, and different text for different paths."""
    text = path.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
    return "".join(char if char.isprintable() else f"\\u{{{ord(char):x}}}" for char in text)


def _root(given: Path) -> Root:
    path = Path(os.path.realpath(given))
    try:
        with os.scandir(path):
            status = os.stat(f"{path}/.")  # noqa: PTH116 (The dot tests the right to enter.)
    except OSError as error:
        raise UserError(
            f"cannot count {shown(bytes(given))}: {error.strerror}; name a directory that you "
            "can list"
        ) from None
    mount = mount_of(path)
    described = {"type": mount.type, "options": mount.options}
    return Root(bytes(path), (status.st_dev, status.st_ino), described)


def find_roots(paths: Sequence[Path]) -> list[Root]:
    """Return each directory once, however it was named."""
    distinct: dict[Identity, Root] = {}
    roots = unless_hung(paths, lambda: list(map(_root, paths)))
    for root in sorted(roots, key=lambda root: root.path):
        distinct.setdefault(root.identity, root)
    return list(distinct.values())


def mount_points() -> dict[bytes, set[bytes]]:
    """Return the mount points' names, by parent. Device numbers would miss a bind mount, and a dead
    mount blocks whoever asks for its number."""
    names = defaultdict(set)
    for line in MOUNTINFO.read_bytes().splitlines() if MOUNTINFO.exists() else ():
        escaped = line.split(b" ")[4]
        point = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), escaped)
        parent, name = os.path.split(point)
        names[parent].add(name)
    return dict(names)
