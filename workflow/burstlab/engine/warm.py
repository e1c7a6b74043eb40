"""Starting steps from a process that has imported the libraries already.

An analysis has some forty steps, and each would spend most of its time on the same imports. So the
`burstlab` command keeps one such process, which forks for each step. It holds none of burstlab's
analysis code and none of a study's data. Without it, as under plain Snakemake, steps start afresh.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator

from burstlab.engine.delegate import STREAMS, VARIABLE

_LIBRARIES = (
    *("h5py", "pandas", "scipy.stats", "matplotlib.figure"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "PIL.PngImagePlugin"),
    *("pandas.io.formats.csvs", "scipy.sparse.csgraph"),
    *("burstlab.design.study", "burstlab.ledger.scan", "burstlab.bursts.pairs"),
    *("burstlab.results.tables", "burstlab.results.findings", "burstlab.results.pseudonyms"),
    *("PIL.BmpImagePlugin", "PIL.GifImagePlugin", "PIL.JpegImagePlugin", "PIL.PpmImagePlugin"),
)


@contextlib.contextmanager
def kept_warm(wanted: bool) -> Iterator[dict[str, str]]:
    """The environment in which steps find the process. Only its owner can reach its socket."""
    with (
        tempfile.TemporaryDirectory(prefix="burstlab-") as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        try:
            listener.bind(path := f"{folder}/steps")
        except OSError:  # The path is too long for a socket, or its file system has none.
            wanted = False
        if not wanted:
            yield {}
            return
        listener.listen(64)
        command = [sys.executable, "-P", "-m", "burstlab.engine.step", "--warm"]
        quiet = subprocess.DEVNULL
        # It ends when its input does, so it cannot outlive this process.
        with subprocess.Popen(
            [*command, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            pass_fds=[listener.fileno()],
            process_group=0,
        ):
            listener.close()
            yield {VARIABLE: path}


def _run_step(connection: socket.socket, main: Callable[[list[str]], int]) -> None:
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
    code = main(arguments)
    sys.stderr.flush()
    connection.send(bytes([code]))


def serve(descriptor: int, main: Callable[[list[str]], int]) -> None:
    listener, children = socket.socket(fileno=descriptor), set[int]()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for name in _LIBRARIES:  # Only now, since a rerun may have nothing to do.
            importlib.import_module(name)
        gc.freeze()
        with listener.accept()[0] as connection:
            if not (child := os.fork()):
                try:
                    listener.close()
                    _run_step(connection, main)
                finally:
                    os._exit(0)
        children = {pid for pid in children if not os.waitpid(pid, os.WNOHANG)[0]} | {child}
    listener.close()
    for child in children:
        os.waitpid(child, 0)
