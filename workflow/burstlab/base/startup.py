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


def reuse_memory() -> None:
    """Have glibc keep freed arrays for the next ones, which saves faulting their pages in again.

    It keeps up to twice the largest block that it has freed, among those under 32 MiB."""
    bytes(31 << 20)


@contextlib.contextmanager
def without_gc() -> Iterator[None]:
    """For imports and the like: what the block makes stays, so it need never be searched."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
