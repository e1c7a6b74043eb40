"""Starting and ending a short-lived process quickly."""

import atexit
import gc


def relax_gc() -> None:
    """Collect garbage seldom, and not at exit. Walking the imported libraries, and tearing them
    down, would take a fifth of a short process's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
