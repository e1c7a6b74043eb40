"""A batch job's script, and the notes that it leaves in its folder."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

NAME = "job.sh"
MODE = 0o440
"""The script has the site's set-up lines and variables, which may be secret."""
STARTED = "started"
"""Holds the job's start in epoch seconds."""
OUTCOME = "outcome"
"""Holds one of the next three words once the shell has ended, unless the command replaced it."""
SETUP_FAILED, FAILED, SUCCEEDED = "setup", "failed", "ok"
SETUP_LOG = "setup.log"

_BEFORE_SETUP = "{ # Set-up\n"
_AFTER_SETUP = f'}} >"$burstlab_folder/{SETUP_LOG}" 2>&1\n'
_SETUP = re.compile(f"(?<={re.escape(_BEFORE_SETUP)}).*(?={re.escape(_AFTER_SETUP)})", re.DOTALL)


def script(
    folder: Path, login: bool, setup: Sequence[str], command: Sequence[object], replace: bool
) -> str:
    """Return the script. To save its work on a signal, a command must `replace` the shell."""
    text = (
        f"#!/bin/bash{' -l' if login else ''}\n"
        f"burstlab_folder={shlex.quote(str(folder))} burstlab_outcome={SETUP_FAILED}\n"
        f'date +%s >"$burstlab_folder/{STARTED}"\n'
        f"""trap 'echo "$burstlab_outcome" >"$burstlab_folder/{OUTCOME}"' EXIT\n"""
    )
    if setup:
        text += _BEFORE_SETUP + "".join(f"{line}\n" for line in setup) + _AFTER_SETUP
    text += f"burstlab_outcome={FAILED}\n"
    line = shlex.join(map(str, command))
    if replace:
        return f"{text}shopt -s execfail\nexec {line}\n"
    return f"{text}{line} || exit\nburstlab_outcome={SUCCEEDED}\n"


def without_setup(text: str) -> str:
    """Return the script as it is kept and sent."""
    return _SETUP.sub("***\n", text)


def read_note(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
