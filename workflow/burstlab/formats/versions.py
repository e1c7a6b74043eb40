"""Every stored format has a version."""

from pathlib import Path

from burstlab.base.errors import UserError


def refuse_newer(path: Path, version: int, known: int) -> None:
    """Refuse a newer format. The data may be good, so it must not be left out as damaged."""
    if version > known:
        raise UserError(f"{path} was written by a newer burstlab; upgrade this one")
