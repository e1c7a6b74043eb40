"""Starting steps from a process that has imported the libraries already.

An analysis has some forty steps, and each would spend most of its time on the same imports. So
`burstlab` forks one such process before it starts Snakemake, and that forks the workers. It holds
no topic's analysis and none of a study's data. Under plain Snakemake, steps start afresh.
"""

import contextlib
import importlib
import os
import select
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from burstlab.base import apart
from burstlab.base.signals import STOPPING
from burstlab.base.startup import reuse_memory, without_gc
from burstlab.engine.delegate import VARIABLE
from burstlab.engine.workers import Workers

_SHARED = ("h5py", "pandas", "burstlab.design.study", "burstlab.ledger.scan")
"""Snakemake and the Snakefile import these too, so they are imported before the fork."""
_LIBRARIES = (
    *("scipy.special", "scipy.ndimage", "scipy.sparse.csgraph", "ruamel.yaml.mergevalue"),
    *("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
    *("matplotlib.style", "pandas.io.formats.csvs"),
    *(f"PIL.{name}ImagePlugin" for name in ("Png", "Bmp", "Gif", "Jpeg", "Ppm")),
    *("burstlab.bursts.pairs", "burstlab.bursts.instances", "burstlab.bursts.topology"),
    *("burstlab.results.tables", "burstlab.results.findings", "burstlab.results.pseudonyms"),
    *("burstlab.stats.wording", "burstlab.report.figure"),
)
_TESTED_FROM_RUNS = 3


def _libraries() -> tuple[str, ...]:
    """A study of fewer runs has nothing to test, so it is spared a slow import. The steps say only
    `import scipy`, which loads `scipy.stats` when it is used."""
    later = islice(Path("measurements").glob("[!_]*/*/*.h5"), _TESTED_FROM_RUNS - 1, None)
    return (*_LIBRARIES, "scipy.stats") if any(later) else _LIBRARIES


def _import(names: Iterable[str]) -> None:
    with without_gc():
        for name in names:
            importlib.import_module(name)


@contextlib.contextmanager
def kept_warm() -> Iterator[None]:
    """Within the block, steps find the process through the environment. Only its owner can reach
    its socket. The caller must have no threads yet."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Steps are short, and run side by side.
    reuse_memory()
    _import(_SHARED)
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


def _serve(listener: socket.socket, ending: int) -> None:
    """Hand each caller to a worker until the pipe `ending` closes, as it does with the parent."""
    for number in STOPPING:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)
    libraries = _libraries()
    with contextlib.closing(Workers(listener)) as workers, listener:
        while ending not in select.select([listener.fileno(), ending], [], [])[0]:
            _import(libraries)  # Only now, since a rerun may have nothing to do.
            with listener.accept()[0] as caller:
                workers.hand_over(caller)
