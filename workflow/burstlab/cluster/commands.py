"""Running other programs: always with a time limit, and with their last words on failure."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class CommandFailed(Exception):
    """The message is one line."""


def telling_line(output: str) -> str:
    """The line of `output` most likely to name what went wrong."""
    lines = [" ".join(line.split()) for line in _COLOUR.sub("", output).splitlines()]
    lines = [line for line in lines if line]
    alarms = [line for line in lines if re.search(r"error|fatal|critical", line, re.IGNORECASE)]
    return (alarms[:1] or lines[-1:] or ["it printed nothing"])[0][:400]


def run_command(
    words: Sequence[object],
    timeout_s: float,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> str:
    """The command's output, which is also copied to this step's log."""
    command = [str(word) for word in words]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout_s,
            env={**os.environ, **(environment or {})},
            cwd=folder,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CommandFailed(f"{command[0]} did not finish in {timeout_s:.0f} s") from None
    except OSError as error:
        raise CommandFailed(f"{command[0]}: {error.strerror}") from None
    print(command, done.stdout, sep="\n", file=sys.stderr)
    if done.returncode:
        raise CommandFailed(telling_line(done.stdout))
    return done.stdout
