"""Any mounted file system (GPFS, BeeGFS, NFS), with no say in where a file goes."""

from burstlab.formats.plan import Layout, Target
from burstlab.machine.filesystems.base import Backend


class Posix(Backend):
    def targets(self) -> list[Target]:
        return []

    def read_layout(self, name: str, asked: Layout) -> Layout:
        return Layout()
