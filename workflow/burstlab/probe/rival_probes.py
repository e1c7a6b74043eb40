"""Noticing another study's probe in the same directory. The ledger knows only its own study's."""

import contextlib
import os
import threading
import time

from burstlab.machine.filesystems.base import FOLDER_PREFIX, Backend

_HEARTBEAT_S = 5
_ALIVE_S = 3 * _HEARTBEAT_S
_MARKER = "rival"


class RivalWatch:
    """A live job keeps its folders' dates fresh, which tells them from a crashed job's."""

    def __init__(self, backend: Backend) -> None:
        self._folders = backend.folders()

    def start(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while True:
            time.sleep(_HEARTBEAT_S)
            for folder in self._folders:
                with contextlib.suppress(OSError):
                    os.utime(folder)

    def saw_a_rival(self) -> bool:
        seen = False
        for own in self._folders:
            with contextlib.suppress(OSError):
                (own / _MARKER).unlink()
                seen = True
            for other in own.parent.glob(f"{FOLDER_PREFIX}*"):
                with contextlib.suppress(OSError):
                    # Both dates are the file system's, whatever this node's clock says.
                    if other != own and own.stat().st_mtime - other.stat().st_mtime < _ALIVE_S:
                        seen = True
                        # The rival may be in one long burst until after this job has gone.
                        (other / _MARKER).touch()
        return seen
