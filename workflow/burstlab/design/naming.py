"""Knowing a file system again under another name.

A study files everything under the name that the file system had when it was first measured, and
shows the name that it has now. The run files themselves say which the first was.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from burstlab.config.filesystem import Filesystem
from burstlab.formats import runfile
from burstlab.machine.filesystems.mounts import mount_of


@dataclass(frozen=True)
class Earlier:
    """The file system as one run saw it."""

    filed_name: str
    job: int
    settings: dict[str, Any]
    """The config's `filesystem` section; empty for an imported run."""
    mounts: frozenset[tuple[str, str]]
    """Types and sources; empty if unknown."""
    timezone: str = ""
    """Of the machine that started its job."""

    @property
    def name(self) -> str:
        own = Filesystem(name=self.settings.get("name"), path=self.settings.get("path"))
        return own.system if self.settings else self.filed_name

    def is_at(self, now: Filesystem) -> bool:
        if not self.settings:
            return not now.path or self.filed_name == Filesystem(path=now.path).system
        return _place(self.settings) == _place(now.model_dump(mode="json"))

    def is_mounted_at(self, roots: list[Path]) -> bool:
        """Whether `roots` are on the same mounts as then, as far as can be told here."""
        if not (self.mounts and all(root.is_dir() for root in roots)):
            return True
        return {(mount.type, mount.source) for mount in map(mount_of, roots)} == self.mounts


def _place(settings: dict[str, Any]) -> tuple[object, ...]:
    lists = (sorted(settings.get(key) or ()) for key in ("directories", "include", "pools"))
    return PurePosixPath(settings.get("path") or ""), *lists


def _earlier(path: Path) -> Earlier:
    run = runfile.read(path, columns={})
    if run.header.key.imported:
        return Earlier(run.header.system, -1, {}, frozenset())
    node: dict[str, Any] = next(iter(run.provenance.get("nodes", {}).values()), {})
    types, sources = (node.get(fact, "unknown") for fact in ("filesystem_type", "mount_source"))
    mounts = frozenset(zip(types.split(" | "), sources.split(" | "), strict=False))
    number = run.header.job.partition("-")[0]
    return Earlier(
        run.header.system,
        int(number) if number.isdecimal() else 0,
        run.provenance.get("config", {}).get("filesystem", {}),
        frozenset() if "unknown" in (types, sources) else mounts,
        run.provenance.get("timezone", ""),
    )


def last_of_each_design(measurements: Path) -> Iterator[Earlier]:
    for folder in sorted(measurements.glob("[!_]*/*-*/")):
        runs = sorted(folder.glob("[!.]*.h5"), key=lambda path: (len(path.name), path.name))
        for path in reversed(runs):
            try:
                yield _earlier(path)
                break
            except (runfile.UnreadableRunFile, ValueError, AttributeError):
                continue


def latest_timezone(measurements: Path) -> str:
    latest = max(last_of_each_design(measurements), key=lambda run: run.job, default=None)
    return latest.timezone if latest else ""


def same_filesystem(measurements: Path, now: Filesystem) -> Earlier | None:
    """Return the latest run that had this name, or else the latest that was at this place."""
    runs = sorted(last_of_each_design(measurements), key=lambda run: run.job)
    # One that has since moved away has left its place to another.
    latest = {run.filed_name: run for run in runs}.values()
    named = [run for run in runs if run.name == now.system]
    placed = sorted((run for run in latest if run.is_at(now)), key=lambda run: run.job)
    return next(reversed(named or placed), None)
