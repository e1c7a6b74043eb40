"""The back ends by name."""

from burstlab.filesystems.base import Backend
from burstlab.filesystems.directories import Directories
from burstlab.filesystems.lustre.backend import Lustre
from burstlab.filesystems.posix import Posix
from burstlab.schema.plan import Storage

BACKENDS: dict[str, type[Backend]] = {"directories": Directories, "lustre": Lustre, "posix": Posix}


def open_backend(storage: Storage, job: str = "") -> Backend:
    return BACKENDS[storage.backend](storage, job)
