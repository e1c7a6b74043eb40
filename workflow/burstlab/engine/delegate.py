"""`python -I -S delegate.py STUDY RECIPE --NAME PATH...`: handing a step to the warm process.

Every step starts here. Importing `site`, `runpy`, `os` and `socket` would make that four times as
long.
"""

import _socket
import posix
import sys

VARIABLE = "BURSTLAB_WARM"
STREAMS = [0, 1, 2]


def delegate(arguments: list[str]) -> int | None:
    """The step's exit code, or None if the warm process did not see it through."""
    words = "\0".join([posix.getcwd(), *arguments])
    message = words.encode(sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in STREAMS)
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(posix.environ.get(VARIABLE.encode(), b"/dev/null"))
        rights = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams
        connection.sendmsg([len(message).to_bytes(8)], [rights])
        connection.sendall(message)
        return next(iter(connection.recv(1)), None)
    except OSError:
        return None


if __name__ == "__main__":
    if (code := delegate(sys.argv[1:])) is None:
        afresh = [sys.executable, "-P", "-m", "burstlab.engine.step", *sys.argv[1:]]
        posix.execv(sys.executable, afresh)
    posix._exit(code)
