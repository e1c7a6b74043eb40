"""Every stored format has a version."""

from pathlib import Path

from burstlab.base.errors import UserError


def refuse_newer(path: Path, found: int, known: int) -> None:
    """The data may be good, so the file must not pass for a damaged one and be left out."""
    if found > known:
        raise UserError(f"{path} was written by a newer burstlab; upgrade this one")
