"""Writing files so that a crash leaves the old state or the new one."""

import contextlib
import errno
import json
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.space import is_disk_full

_NO_HARD_LINKS = {errno.EPERM, errno.ENOTSUP, errno.ENOSYS}
_READ_ONLY = 0o444
_ABANDONED_S = 3600


def draft_beside(path: Path) -> Path:
    """An unused hidden name in `path`'s folder, which is created if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{secrets.token_hex(6)}.{path.name}.draft")


@contextlib.contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """Yield a draft that never stays. A full disk is blamed on `path`: a write names no file."""
    draft = draft_beside(path)
    try:
        yield draft
    except OSError as error:
        if is_disk_full(error):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_old_drafts(folder: Path) -> None:
    """Remove the drafts that killed commands left of derived files, which may be large."""
    for draft in folder.rglob(".*.draft"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_S:
                draft.unlink()


def write_new(path: Path, content: bytes, mode: int = _READ_ONLY) -> None:
    """Create `path`, and flush it to the device."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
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


def publish(path: Path, content: bytes, mode: int = _READ_ONLY) -> None:
    """Make `path` appear whole. Raises FileExistsError and never overwrites."""
    with _drafting(path) as draft:
        write_new(draft, content, mode)
        try:
            os.link(draft, path)
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            # The name is taken first, and then filled in one step that needs no more space.
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            draft.replace(path)
    sync_folder(path.parent)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that replaces `path` once the block ends well. For derived files only."""
    with _drafting(path) as draft:
        yield draft
        draft.replace(path)


def write_if_changed(path: Path, text: str) -> Path:
    """Write the file only if its text changes, since Snakemake goes by its date."""
    content = text.encode()
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path


def write_json(path: Path, document: object, indent: int | None = 1) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, indent=indent) + "\n")
