"""Running other programs: always with a time limit, and with their last words on failure."""

import logging
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_LOG = logging.getLogger(__name__)
_NOISE = re.compile(r"^\W*$|ld\.so: object .* cannot be preloaded")
"""Rules and blank lines, and the loader's word that it goes on without a site's LD_PRELOAD."""
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


class CommandFailed(Exception):
    """The message is one line."""


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def telling_line(output: str) -> str:
    """The line of `output` most likely to name what went wrong."""
    lines = [" ".join(line.split()) for line in without_colours(output).splitlines()]
    lines = [line for line in lines if not _NOISE.search(line)]
    alarms = [line for line in lines if re.search(r"error|fatal|critical", line, re.IGNORECASE)]
    alarms.sort(key=lambda line: line.startswith(("WARNING:", "INFO:")))
    return (alarms[:1] or lines[-1:] or ["it printed nothing"])[0][:400]


@dataclass(frozen=True)
class Answer:
    code: int
    output: str
    errors: str

    def checked(self) -> str:
        if self.code:
            raise CommandFailed(telling_line(self.output + self.errors))
        return self.output


def ask(
    words: Sequence[object],
    timeout_s: float,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    without_prefix: str = "\0",
) -> Answer:
    """Run a command. Variables whose names start with `without_prefix` are kept from it."""
    command = [str(word) for word in words]
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(without_prefix)}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout_s,
            env={**inherited, **(environment or {})},
            cwd=folder,
        )
    except subprocess.TimeoutExpired:
        raise CommandFailed(f"{command[0]} did not finish in {timeout_s:.0f} s") from None
    except OSError as error:
        raise CommandFailed(f"{command[0]}: {error.strerror}") from None
    _LOG.info("%s\n%s%s", shlex.join(command), done.stdout, done.stderr)
    return Answer(done.returncode, done.stdout, done.stderr)


def run_command(
    words: Sequence[object],
    timeout_s: float,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> str:
    """The output of a command that has to succeed."""
    return ask(words, timeout_s, folder, environment).checked()
