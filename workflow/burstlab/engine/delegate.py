"""Handing a step to the warm process. Every step starts here, so it imports little."""

import contextlib
import os
import socket

VARIABLE = "BURSTLAB_WARM"


def delegate(arguments: list[str]) -> int | None:
    """The step's exit code, or None if the warm process did not see it through."""
    message = os.fsencode("\0".join([os.getcwd(), *arguments]))  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as line, contextlib.suppress(OSError):
        line.connect(os.environ.get(VARIABLE, os.devnull))
        socket.send_fds(line, [message], [1, 2])
        if answer := line.recv(1):
            return answer[0]
    return None
