"""The back ends by name."""

from burstlab.formats.plan import Storage
from burstlab.machine.filesystems.base import Backend
from burstlab.machine.filesystems.directories import Directories
from burstlab.machine.filesystems.lustre.backend import Lustre

BACKENDS = {"directories": Directories, "lustre": Lustre, "posix": Backend}


def open_backend(storage: Storage, job: str = "") -> Backend:
    return BACKENDS[storage.backend](storage, job)
