"""Placing files on chosen OSTs by system call, and reading the placement back."""

import errno
import os
import stat
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from burstlab.formats.plan import Layout, Target
from burstlab.machine.filesystems.base import Backend, TargetsRefuse
from burstlab.machine.filesystems.bounds import Bounds, OutOfBounds, Reach
from burstlab.machine.filesystems.lustre import ioctls
from burstlab.machine.filesystems.lustre import layout as layouts
from burstlab.machine.filesystems.lustre.client import Client
from burstlab.machine.filesystems.lustre.confining import confined
from burstlab.machine.filesystems.lustre.names import mdt_name, ost_index, ost_name, server_names

# What the metadata server answers for an OST that is deactivated, closed to new files or low on
# space. The client sees none of those states beforehand.
_REFUSALS = (errno.ENOBUFS, errno.EREMOTEIO, errno.ENOSPC, errno.EROFS, errno.EIO, errno.EINVAL)


def _attribute(path: Path) -> bytes:
    try:
        return os.getxattr(path, layouts.ATTRIBUTE)
    except OSError as error:
        if error.errno != errno.ENODATA:
            raise
        return b""


class Lustre(Backend):
    REMOTE = True

    @cached_property
    def client(self) -> Client:
        return Client(Path(self.storage.path))

    def targets(self) -> list[Target]:
        osts, given = self.client.osts(self.storage.patience_s), self.storage.servers
        server_at = server_names((ost.server for ost in osts), given)
        return [replace(ost, server=given.get(ost.name) or server_at[ost.server]) for ost in osts]

    def _place(self, path: Path, parts: list[layouts.Part]) -> None:
        request = layouts.request_of(parts, self.client.indices)
        # Unlike open, mknod leaves the file without a layout. It too fails if the file exists.
        os.mknod(path, stat.S_IFREG | 0o600)
        try:
            os.setxattr(path, layouts.ATTRIBUTE, request)
        except OSError as error:
            path.unlink()  # Left there, it would get the default layout when it is opened.
            if error.errno not in _REFUSALS:
                raise
            # The error does not say which OST of a list it was.
            names = (ost_name(index) for part in parts for index in part.osts)
            reason = f"refused a file ({error.strerror})"
            raise TargetsRefuse(dict.fromkeys(names, reason)) from error

    def create(self, name: str, layout: Layout) -> None:
        if not layout.targets:
            return super().create(name, layout)
        (path,) = self.locate(name, layout).paths
        # Unnamed, it would be the default's first pool, or none if the OSTs lie outside that.
        pool = self.storage.pools[0] if len(self.storage.pools) == 1 else ""
        osts = tuple(map(ost_index, layout.targets))
        self._place(path, [layouts.Part(osts, layout.stripe_bytes, pool)])

    def confine(self, path: Path, size: int, bounds: Bounds, turn: int) -> Reach:
        given = layouts.parts_of(value) if (value := _attribute(path)) else []
        parts = [confined(part, size, bounds, self.storage.most_stripes, turn) for part in given]
        if parts != given:
            path.unlink()
            for part, before in zip(parts, given, strict=True):
                if part.osts and not before.osts:
                    # A refusal would otherwise come when the file grows that far, in the burst.
                    self._place(path, [layouts.Part(part.osts, part.stripe_bytes)])
                    path.unlink()
            self._place(path, parts)
            if not _attribute(path):
                raise OutOfBounds("the default layout is out of bounds, and users may set no other")
        reached = [part for part in parts if part.start < size and not part.on_mdt]
        return Reach(
            tuple(ost_name(index) for part in reached for index in part.osts),
            tuple(bounds.known(part.pool) for part in reached if not part.osts),
            remade=parts != given,
        )

    def unreachable(self, targets: Collection[str]) -> dict[str, str]:
        failures = self.client.failures(map(ost_index, targets))
        return {ost_name(index): why for index, why in failures.items()}

    def refusing(self, targets: Collection[str], name: str) -> dict[str, str]:
        reasons = self.unreachable(targets)
        for target in [target for target in targets if target not in reasons]:
            (path,) = self.locate(name, Layout()).paths
            try:
                self._place(path, [layouts.Part((ost_index(target),))])
                path.unlink()
            except TargetsRefuse as refusal:
                reasons |= refusal.reasons
        return reasons

    def idle_s(self) -> float:
        return self.client.idle_s

    def read_layout(self, name: str, asked: Layout) -> Layout:
        (path,) = self.locate(name, asked).paths
        return self.layout_of(path, _attribute(path))

    def layout_of(self, path: Path, attribute: bytes) -> Layout:
        return layouts.decode(attribute) if attribute else Layout()

    def make_directory(self, path: Path, turn: int | None) -> None:
        mdts = [index for index, active in self.client.mdts.items() if active]
        if (
            turn is None
            or len(mdts) < 2
            or not ioctls.make_directory_on(path, mdts[turn % len(mdts)])
        ):
            super().make_directory(path, turn)

    def metadata_targets(self) -> list[str]:
        return list(map(mdt_name, self.client.mdts))

    def metadata_target(self, path: Path) -> str:
        return "" if (index := ioctls.mdt_index(path)) is None else mdt_name(index)

    def evict_from_servers(self, path: Path) -> bool:
        return ioctls.evict_from_servers(path)
