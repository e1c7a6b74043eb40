"""The directories to count, and the mounts below them that the walk stays out of."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.machine.filesystems.mounts import MOUNTINFO, mount_of

Identity = tuple[int, int]
"""Device and inode number."""


@dataclass(frozen=True)
class Root:
    path: bytes
    identity: Identity
    kind: str
    """The type of its file system."""
    options: str


def shown(path: bytes) -> str:
    """Printable text, and different text for different paths."""
    text = path.replace(b"\\", b"\\\\").decode(errors="backslashreplace")
    return "".join(it if it.isprintable() else f"\\u{{{ord(it):x}}}" for it in text)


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
    return Root(bytes(path), (status.st_dev, status.st_ino), mount.type, mount.options)


def find_roots(paths: Sequence[Path]) -> list[Root]:
    """Each directory once, however it was named."""
    distinct: dict[Identity, Root] = {}
    for root in sorted(map(_root, paths), key=lambda it: it.path):
        distinct.setdefault(root.identity, root)
    return list(distinct.values())


def mount_points() -> dict[bytes, set[bytes]]:
    """Their names, by parent. Device numbers would miss a bind mount, and a dead mount blocks
    whoever asks for its number."""
    names = defaultdict(set)
    for line in MOUNTINFO.read_bytes().splitlines() if MOUNTINFO.exists() else ():
        point = re.sub(rb"\\([0-7]{3})", lambda it: bytes([int(it[1], 8)]), line.split(b" ")[4])
        parent, name = os.path.split(point)
        names[parent].add(name)
    return dict(names)
