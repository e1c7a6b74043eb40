"""The `posix` back end, for any mounted file system. The others can also place files."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from burstlab.base.publish import sync_folder
from burstlab.formats.plan import Layout, Storage, Target

FOLDER_PREFIX = "burstlab-job-"


class TargetsRefuse(Exception):
    """These targets take no file now. The job can go on without them."""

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
            # Otherwise the next burst's fsync would pay for committing this deletion.
            sync_folder(path.parent)


class Backend:
    """A file system, as one job sees it. The job's files live in folders of its own."""

    def __init__(self, storage: Storage, job: str = "") -> None:
        self.storage = storage
        self.folder_name = FOLDER_PREFIX + job

    def targets(self) -> list[Target]:
        """Every target, usable or not; none where placement is unknown."""
        return []

    def targets_now(self, planned: Iterable[Target]) -> list[Target]:
        """List the targets anew: while a job queues, they stop, fill and change server."""
        reasons = {target.name: target.unusable for target in planned}
        return [
            replace(target, unusable=reasons.get(target.name, "added later") or target.unusable)
            for target in self.targets()
        ]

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

    def evict_from_servers(self, path: Path) -> bool:
        """Drop a file from its servers' caches. False if they refuse."""
        return True

    def wake(self, name: str, asked: Layout) -> None:
        """On a writer's node, just before its burst: have the way to the file's targets open."""


def remove_job_folder(folder: Path) -> None:
    """Remove a folder that a job made, with whatever is left in it."""
    if not folder.name.startswith(FOLDER_PREFIX):
        raise ValueError(f"{folder} is not a job's folder")
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder)
