"""Starting and ending a short-lived process quickly."""

import atexit
import contextlib
import gc
from collections.abc import Iterator


def relax_gc() -> None:
    """Collect garbage seldom, and not at exit. Walking the imported libraries, and tearing them
    down, would take a fifth of a short process's time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


@contextlib.contextmanager
def without_gc() -> Iterator[None]:
    """For imports and the like: what the block makes stays, so it need never be searched."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
