"""Starting and ending a short-lived process quickly."""

import atexit
import gc


def relax_gc() -> None:
    """A collector that walks the freshly imported libraries, and tearing those down again, would
    take a fifth of such a process's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
