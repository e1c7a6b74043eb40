"""Removing what Snakemake leaves of every command, which in a daily study would grow for ever."""

import base64
import contextlib
from pathlib import Path

_KEPT_LOGS = 20
_OF_ONE_COMMAND = ("work/recipes/", "work/receipts/", "work/requests/")
"""Outputs whose names never come again."""


def tidy(study: Path) -> None:
    """Remove all but Snakemake's latest logs, and its records of such outputs that are gone."""
    for log in sorted(study.glob(".snakemake/log/*.snakemake.log"))[:-_KEPT_LOGS]:
        with contextlib.suppress(OSError):
            log.unlink()
    for record in study.glob(".snakemake/metadata/*"):
        with contextlib.suppress(OSError, ValueError):
            output = base64.urlsafe_b64decode(record.name).decode()
            if output.startswith(_OF_ONE_COMMAND) and not (study / output).exists():
                record.unlink()
