"""`python -m burstlab.probe.exec_application TRACE_FOLDER`, once per rank of an application.

It notes where the rank runs, and then becomes the application, with the watcher preloaded.
"""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from burstlab.formats import trace
from burstlab.formats.documents import read_document
from burstlab.formats.masking import SECRETS_FILE
from burstlab.probe import ERROR_PREFIX, node

_RANK_VARIABLES = ("PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID")


def _prepend(variable: str, value: object) -> None:
    os.environ[variable] = ":".join(filter(None, [str(value), os.environ.get(variable)]))


def exec_application(folder: Path) -> None:
    launch = read_document(folder / trace.LAUNCH) | json.loads((folder / SECRETS_FILE).read_bytes())
    roots, host = [Path(root) for root in launch["roots"]], socket.gethostname()
    rank = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), -1)
    own = folder / f"{host}.{os.getpid()}{trace.RANK_SUFFIX}"
    devices = [root.stat().st_dev for root in roots]
    facts = {"rank": int(rank), "host": host, "devices": devices, "node": node.system(roots)}
    own.write_text(json.dumps(facts))

    os.environ["BURSTLAB_TRACE"] = str(own.with_suffix(trace.TRACE_SUFFIX))
    os.environ["BURSTLAB_WATCH"] = "\n".join(launch["patterns"])
    os.environ["BURSTLAB_DEVICES"] = "".join(f" {device} " for device in devices)
    if launch["sync"]:
        os.environ["BURSTLAB_SYNC"] = "1"
    os.environ.update(launch["environment"])
    watcher = Path(launch["watcher"])
    if " " in str(watcher):  # LD_PRELOAD splits at spaces, and the search path does not.
        _prepend("LD_LIBRARY_PATH", watcher.parent)
        watcher = Path(watcher.name)
    _prepend("LD_PRELOAD", watcher)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited.
        signal.signal(number, signal.SIG_DFL)
    os.chdir(launch["directory"])
    os.environ["PWD"] = launch["directory"]
    try:
        os.execvp(launch["command"][0], launch["command"])
    except OSError as error:
        raise OSError(error.errno, error.strerror, launch["command"][0]) from None


if __name__ == "__main__":
    try:
        exec_application(Path(sys.argv[1]))
    except OSError as error:
        sys.exit(f"{ERROR_PREFIX}on {socket.gethostname()}, {error.filename}: {error.strerror}")
