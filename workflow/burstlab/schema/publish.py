"""Writing files so that a crash leaves the old state or the new one."""

import contextlib
import errno
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

_NO_HARD_LINKS = {errno.EPERM, errno.ENOTSUP, errno.ENOSYS}


def draft_beside(path: Path) -> Path:
    """An unused hidden name in `path`'s folder, which is created if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{secrets.token_hex(6)}.{path.name}.draft")


def write_new(path: Path, content: bytes) -> None:
    """Create `path`, read-only, and flush it to the device."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # Some network file systems cannot sync a directory.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def publish(path: Path, content: bytes) -> None:
    """Make `path` appear whole and read-only. Raises FileExistsError and never overwrites."""
    draft = draft_beside(path)
    try:
        write_new(draft, content)
        try:
            os.link(draft, path)
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            write_new(path, content)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that replaces `path` once the block ends well. For derived files only."""
    draft = draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_if_changed(path: Path, text: str) -> Path:
    """Leave the file's date alone unless its text changes: Snakemake goes by the date."""
    content = text.encode()
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path
