"""What is slow to make from the installed files, kept like bytecode. None of it is a study's."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from burstlab.base.project import PACKAGE
from burstlab.base.publish import replacing

_NO_PLACE = OSError, RuntimeError  # The second is for a user without a home.


def folder() -> Path:
    """Beside the bytecode or, if that folder is closed, in the user's cache."""
    if os.access(beside := PACKAGE / "__pycache__", os.W_OK):
        return beside
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "burstlab")


def derived(make: Callable[[bytes], bytes], source: bytes, library_version: str) -> bytes:
    """Return `make(source)`. It is kept under a hash of the source, the library's version and the
    file that `make` is in, so it cannot go stale as long as `make` uses nothing else."""
    recipe = Path(make.__code__.co_filename).read_bytes() + library_version.encode()
    name = f"{make.__name__.strip('_')}-{hashlib.sha256(recipe + source).hexdigest()}"
    with contextlib.suppress(*_NO_PLACE):
        digest, _, content = (folder() / name).read_bytes().partition(b"\n")
        if digest == _digest(content):
            return content
    content = make(source)
    with (
        contextlib.suppress(*_NO_PLACE),
        replacing(folder() / name) as draft,
    ):  # It only saves time.
        draft.write_bytes(_digest(content) + b"\n" + content)
    return content


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
