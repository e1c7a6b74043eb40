"""Handing a step to the warm process. Every step starts here, so it imports little."""

import contextlib
import os
import socket

VARIABLE = "BURSTLAB_WARM"
STREAMS = [0, 1, 2]


def delegate(arguments: list[str]) -> int | None:
    """The step's exit code, or None if the warm process did not see it through."""
    message = os.fsencode("\0".join([os.getcwd(), *arguments]))  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        connection.connect(os.environ.get(VARIABLE, os.devnull))
        socket.send_fds(connection, [len(message).to_bytes(8)], STREAMS)
        connection.sendall(message)
        if answer := connection.recv(1):
            return answer[0]
    return None
