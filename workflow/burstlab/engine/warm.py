"""Starting steps from a process that has imported the libraries already.

An analysis has some forty steps, and each would spend most of its time on the same imports. So
`burstlab` forks one such process before it starts Snakemake, and that forks for each step. It holds
no topic's analysis and none of a study's data. Under plain Snakemake, steps start afresh.
"""

import contextlib
import gc
import importlib
import os
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator

from burstlab.base import apart
from burstlab.base.signals import STOPPING
from burstlab.engine.delegate import STREAMS, VARIABLE
from burstlab.engine.perform import perform

_SHARED = ("h5py", "pandas", "burstlab.design.study", "burstlab.ledger.scan")
"""Snakemake and the Snakefile import these too, so they are imported before the fork."""
_LIBRARIES = (
    *("scipy.stats", "scipy.sparse.csgraph", "pandas.io.formats.csvs", "ruamel.yaml.mergevalue"),
    *("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
    "matplotlib.style",
    *(f"PIL.{name}ImagePlugin" for name in ("Png", "Bmp", "Gif", "Jpeg", "Ppm")),
    *("burstlab.bursts.pairs", "burstlab.bursts.instances", "burstlab.bursts.topology"),
    *("burstlab.results.tables", "burstlab.results.findings", "burstlab.results.pseudonyms"),
    *("burstlab.stats.wording", "burstlab.report.figure"),
)


@contextlib.contextmanager
def kept_warm() -> Iterator[None]:
    """Within the block, steps find the process through the environment. Only its owner can reach
    its socket. The caller must have no threads yet."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Steps are short, and run side by side.
    for name in _SHARED:
        importlib.import_module(name)
    folder, (ending, alive) = tempfile.mkdtemp(prefix="burstlab-"), os.pipe()
    with socket.socket(socket.AF_UNIX) as listener:
        with contextlib.suppress(OSError):  # The path is too long, or its file system has none.
            listener.bind(path := f"{folder}/steps")
            listener.listen(64)
            os.environ[VARIABLE] = path

        def serve_and_clear_up() -> None:
            os.setpgid(0, 0)  # So that it still clears up after Snakemake's group is killed.
            try:
                if listener.getsockname():
                    _serve(listener, ending)
            finally:
                shutil.rmtree(folder, ignore_errors=True)

        server = apart.fork(serve_and_clear_up, {listener.fileno(), ending})
    os.close(ending)
    try:
        yield
    finally:
        os.environ.pop(VARIABLE, None)
        os.close(alive)
        os.waitpid(server, 0)


def _run_step(connection: socket.socket) -> None:
    def stop_with_the_caller() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
        os.kill(os.getpid(), signal.SIGINT)

    length, streams, _, _ = socket.recv_fds(connection, 8, len(STREAMS))
    for number, stream in zip(STREAMS, streams, strict=True):
        os.dup2(stream, number)
    message = connection.recv(int.from_bytes(length), socket.MSG_WAITALL)
    folder, *arguments = os.fsdecode(message).split("\0")
    os.chdir(folder)
    threading.Thread(target=stop_with_the_caller, daemon=True).start()
    code = perform(arguments)
    sys.stderr.flush()
    connection.send(bytes([code]))


def _serve(listener: socket.socket, ending: int) -> None:
    """Fork for each caller until the pipe `ending` closes, as it does with the parent."""
    children = set[int]()
    for number in STOPPING:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)
    while ending not in select.select([listener.fileno(), ending], [], [])[0]:
        for name in _LIBRARIES:  # Only now, since a rerun may have nothing to do.
            importlib.import_module(name)
        gc.freeze()
        with listener.accept()[0] as connection:
            if not (child := os.fork()):
                try:
                    listener.close()
                    _run_step(connection)
                finally:
                    os._exit(0)
        children = {pid for pid in children if not os.waitpid(pid, os.WNOHANG)[0]} | {child}
    listener.close()
    for child in children:
        os.waitpid(child, 0)
