"""Named directories as targets. A striped file is one real file in each of its directories."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from burstlab.base.publish import sync_folder
from burstlab.formats.plan import Layout, Target
from burstlab.machine.filesystems.base import Backend, ProbeFile


class Directories(Backend):
    def targets(self) -> list[Target]:
        return [
            Target(name, self.storage.servers.get(name, ""), device=str(Path(path).stat().st_dev))
            for name, path in self.storage.directories.items()
        ]

    def roots(self) -> list[Path]:
        return [Path(path) for path in self.storage.directories.values()]

    def _part(self, target: str, name: str, position: int) -> Path:
        return Path(self.storage.directories[target], self.folder_name, f"{name}.{position}")

    def locate(self, name: str, layout: Layout) -> ProbeFile:
        # The default layout is what an allocator would give: unstriped, in any of the directories.
        names = list(self.storage.directories)
        targets = layout.targets or (names[zlib.crc32(name.encode()) % len(names)],)
        paths = tuple(self._part(target, name, n) for n, target in enumerate(targets))
        return ProbeFile(paths, layout.stripe_bytes)

    def read_layout(self, name: str, asked: Layout) -> Layout:
        target_at = {Path(path): target for target, path in self.storage.directories.items()}
        parts = self.locate(name, asked).paths
        targets = tuple(target_at[part.resolve(strict=True).parents[1]] for part in parts)
        return Layout(targets, asked.stripe_bytes if len(targets) > 1 else 0)

    def sync_folders(self, files: Iterable[Layout] = (Layout(),)) -> None:
        folders = self.storage.directories
        for name in {name for file in files for name in file.targets or folders}:
            sync_folder(Path(folders[name], self.folder_name))

    def metadata_targets(self) -> list[str]:
        return list(self.storage.directories)

    def metadata_target(self, path: Path) -> str:
        return "".join(self.layout_of(path, b"").targets)

    def layout_of(self, path: Path, attribute: bytes) -> Layout:
        folders = self.storage.directories
        holders = [name for name, folder in folders.items() if path.is_relative_to(folder)]
        return Layout(tuple(sorted(holders, key=folders.__getitem__)[-1:]))
