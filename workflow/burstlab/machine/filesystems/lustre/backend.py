"""Placing files on chosen OSTs by system call, and reading the placement back."""

import errno
import os
import stat
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from burstlab.formats.plan import Layout, Target
from burstlab.machine.filesystems.base import Backend, TargetsRefuse
from burstlab.machine.filesystems.lustre import ioctls
from burstlab.machine.filesystems.lustre import layout as layouts
from burstlab.machine.filesystems.lustre.client import Client
from burstlab.machine.filesystems.lustre.names import ost_index, ost_name, server_names

# What the metadata server answers for an OST that is deactivated, closed to new files or low on
# space. The client sees none of those states beforehand.
_REFUSALS = (errno.ENOBUFS, errno.EREMOTEIO, errno.ENOSPC, errno.EROFS, errno.EIO, errno.EINVAL)


class Lustre(Backend):
    @cached_property
    def client(self) -> Client:
        return Client(Path(self.storage.path))

    def targets(self) -> list[Target]:
        osts, given = self.client.osts(), self.storage.servers
        server_at = server_names((ost.server for ost in osts), given)
        return [replace(ost, server=given.get(ost.name) or server_at[ost.server]) for ost in osts]

    def _reach(self, targets: tuple[str, ...]) -> None:
        osts = set(targets) - {layouts.METADATA_TARGET}
        failures = self.client.failures(map(ost_index, osts))
        if failed := {ost_name(index): why for index, why in failures.items() if why}:
            raise TargetsRefuse(failed)

    def _place(self, path: Path, layout: Layout) -> None:
        osts = [ost_index(name) for name in layout.targets]
        request = layouts.request(osts, layout.stripe_bytes, self.client.indices)
        # Unlike open, mknod leaves the file without a layout. It too fails if the file exists.
        os.mknod(path, stat.S_IFREG | 0o600)
        try:
            os.setxattr(path, layouts.ATTRIBUTE, request)
        except OSError as error:
            path.unlink()  # Left there, it would get the default layout when it is opened.
            if error.errno not in _REFUSALS:
                raise
            reason = f"refused a file ({error.strerror})"
            raise TargetsRefuse(dict.fromkeys(layout.targets, reason)) from error

    def create(self, name: str, layout: Layout) -> None:
        if not layout.targets:
            return super().create(name, layout)
        (path,) = self.locate(name, layout).paths
        self._reach(layout.targets)
        try:
            self._place(path, layout)
        except TargetsRefuse as refusal:
            # The error does not say which OST of a list it was, so each is asked on its own.
            if reasons := self._refusing(path, layout):
                raise TargetsRefuse(reasons) from None
            try:
                self._place(path, layout)
            except TargetsRefuse:
                raise refusal.__cause__ or refusal from None  # It is the list, and no OST in it.

    def _refusing(self, path: Path, layout: Layout) -> dict[str, str]:
        reasons: dict[str, str] = {}
        for target in dict.fromkeys(layout.targets):
            try:
                self._place(path, Layout((target,)))
                path.unlink()
            except TargetsRefuse as refusal:
                reasons |= refusal.reasons
        return reasons

    def read_layout(self, name: str, asked: Layout) -> Layout:
        (path,) = self.locate(name, asked).paths
        try:
            return layouts.decode(os.getxattr(path, layouts.ATTRIBUTE))
        except OSError as error:
            if error.errno != errno.ENODATA:
                raise
            return Layout()

    def layout_of(self, path: Path, attribute: bytes) -> Layout:
        return layouts.decode(attribute) if attribute else Layout()

    def evict_from_servers(self, path: Path) -> bool:
        return ioctls.evict_from_servers(path)

    def wake(self, name: str, asked: Layout) -> None:
        layout = self.read_layout(name, asked)
        self._reach(layout.targets)
        if layout.components:  # The file will grow onto OSTs that are not chosen yet.
            self.client.failures(self.client.indices)
