"""The `posix` back end, for any mounted file system. The others can also place files."""

import contextlib
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from burstlab.base.publish import sync_folder
from burstlab.formats.plan import Layout, Storage, Target
from burstlab.machine.filesystems.bounds import Bounds, Reach
from burstlab.machine.filesystems.removal import remove_tree

FOLDER_PREFIX = "burstlab-job-"


class TargetsRefuse(Exception):
    """This node could get no file onto these targets, or onto one of them."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


@dataclass(frozen=True)
class ProbeFile:
    """A probe file, and the real files that hold its chunks in turn (usually just one)."""

    paths: tuple[Path, ...]
    chunk_bytes: int = 0

    def remove(self) -> None:
        for path in self.paths:
            path.unlink(missing_ok=True)


class Backend:
    """A file system, as one job sees it. The job's files live in folders of its own."""

    REMOTE = False
    """Whether each node has connections of its own to the targets, which can idle or fail."""

    def __init__(self, storage: Storage, job: str = "") -> None:
        self.storage = storage
        self.folder_name = FOLDER_PREFIX + job

    def targets(self) -> list[Target]:
        """Every target, usable or not; none where placement is unknown."""
        return []

    def targets_now(self, planned: Iterable[Target]) -> list[Target]:
        """List the targets anew: while a job queues, they stop, fill and change server."""
        before, targets = {target.name: target for target in planned}, []
        for now in self.targets():
            then = before.get(now.name) or replace(now, unusable="added later")
            unusable = then.unusable or now.unusable
            targets.append(replace(now, pool=then.pool, tier=then.tier, unusable=unusable))
        return targets

    def roots(self) -> list[Path]:
        """The directories in which a job makes its folders."""
        return [Path(self.storage.path)]

    def folders(self) -> list[Path]:
        return [root / self.folder_name for root in self.roots()]

    def locate(self, name: str, layout: Layout) -> ProbeFile:
        """Where the file goes. Every rank gets the same answer, with no I/O."""
        return ProbeFile((Path(self.storage.path, self.folder_name, name),))

    def create(self, name: str, layout: Layout) -> None:
        """Create the file, which must not exist."""
        for path in self.locate(name, layout).paths:
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))

    def read_layout(self, name: str, asked: Layout) -> Layout:
        """Where the file really is."""
        return Layout()

    def layout_of(self, path: Path, attribute: bytes) -> Layout:
        """Where an application's file was, from its path and Lustre's attribute, if it had one."""
        return Layout()

    def make_directory(self, path: Path, turn: int | None) -> None:
        """Make a directory. Successive turns get different metadata targets, if allowed."""
        path.mkdir(0o700)

    def metadata_targets(self) -> list[str]:
        """List them all, working or not; none where that is unknown."""
        return []

    def metadata_target(self, path: Path) -> str:
        """Which one holds the file or directory; empty where that is unknown."""
        return ""

    def evict_from_servers(self, path: Path) -> bool:
        """Drop a file from its servers' caches. False if they refuse."""
        return True

    def confine(self, path: Path, size: int, bounds: Bounds, turn: int) -> Reach:
        """Keep an empty file of the default layout within `bounds`, until it has `size` bytes.

        It may be made anew. Files of successive turns get different targets."""
        return Reach()

    def unreachable(self, targets: Collection[str]) -> dict[str, str]:
        """Send each target one request from this node, and return why some fail."""
        return {}

    def refusing(self, targets: Collection[str], name: str) -> dict[str, str]:
        """Return why some targets fail, after trying a file of that name on each as well."""
        return {}

    def idle_s(self) -> float:
        """After how long this node closes an unused connection; 0 for never."""
        return 0

    def sync_folders(self, files: Iterable[Layout] = (Layout(),)) -> None:
        """Sync the job's folders: at least those in which such files lie."""
        for folder in self.folders():
            sync_folder(folder)


def remove_job_folder(folder: Path) -> None:
    """Remove a folder that a job made, with whatever is left in it."""
    if not folder.name.startswith(FOLDER_PREFIX):
        raise ValueError(f"{folder} is not a job's folder")
    with contextlib.suppress(FileNotFoundError):
        remove_tree(folder)
