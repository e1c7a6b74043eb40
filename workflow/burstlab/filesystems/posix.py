"""Any mounted file system (GPFS, BeeGFS, NFS), with no say in where a file goes."""

from burstlab.filesystems.base import Backend
from burstlab.schema.plan import Layout, Target


class Posix(Backend):
    def targets(self) -> list[Target]:
        return []

    def read_layout(self, name: str, asked: Layout) -> Layout:
        return Layout()
