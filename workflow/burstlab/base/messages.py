"""Lines for the user. A step's standard error goes to its log, and its output to the terminal."""

import contextlib
import os

NOTE_PREFIX = "burstlab: "
ERROR_PREFIX = "burstlab: error: "


def _write(line: str, stream: int = 1) -> None:
    with contextlib.suppress(OSError):  # The terminal may be gone, and the work has to go on.
        os.write(stream, f"{' '.join(line.splitlines())}\n".encode(errors="replace"))


def say(message: str) -> None:
    _write(NOTE_PREFIX + message)


def note_aside(message: str) -> None:
    """For standard error, where the output may be a command's result."""
    _write(NOTE_PREFIX + message, 2)


def fail(message: str) -> None:
    _write(ERROR_PREFIX + message)
