"""Knowing a full disk, which may also have swallowed the message that said so."""

import errno
import os
import tempfile
from pathlib import Path

NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_LEAST_ROOM_BYTES = 1 << 20
_NO_MEMORY = (
    "there is not enough memory for this command (`ulimit -v` shows your limit); run it again "
    "where there is more, as in a job, or give it fewer or smaller files"
)


def is_disk_full(error: BaseException | None) -> bool:
    """Whether a full disk caused it. Libraries wrap errors, and HDF5 gives only their text."""
    while error:
        if isinstance(error, OSError) and error.errno in NO_SPACE:
            return True
        if any(f"errno = {number}," in str(error) for number in NO_SPACE):
            return True
        error = error.__context__
    return False


def is_full(folder: Path) -> bool:
    """Whether a trial write finds no room. The free space would not show a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_LEAST_ROOM_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return is_disk_full(error)
    return False


def no_space(place: Path) -> str:
    fix = "free some and run the command again, which carries on from what is kept"
    return f"there is no space left for {place}, on its disk or in your quota; {fix}"


def error_message(error: BaseException, study: Path | None = None) -> str:
    """Return the message for the user. Any of a study's files gives the same for a full disk."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return _NO_MEMORY
    if not is_disk_full(error):
        return str(error)
    name = getattr(error, "filename", None)
    place = Path(name).absolute() if name else None
    if study and (not place or place.is_relative_to(study)):
        place = study
    return no_space(place) if place else str(error)
