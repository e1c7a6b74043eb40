"""What becomes of `--timezone` in a study that an earlier import created without one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from burstlab.design.study import Study
from burstlab.errors import Say
from burstlab.ledger import censuses, darshan, topologies
from burstlab.schema.publish import replacing

_BLANK = re.compile(rb"^(  timezone:) +(?=# The site's,)", re.MULTILINE)
"""As `design.creation` writes it. A config that someone else wrote is never changed."""
_WITHOUT_CLOCKS = {it.FOLDER.name for it in (censuses, darshan, topologies)}


@contextmanager
def keeping_zone(folder: Path, zone: str | None, say: Say) -> Iterator[None]:
    """Around an import. If it brings the study's first wall-clock times, the zone is kept."""
    study = Study.find(folder) if zone else None
    is_first = {it.name for it in folder.glob("measurements/*")} <= _WITHOUT_CLOCKS
    yield
    if not (study and zone) or study.config.analysis.timezone:
        return
    path = (folder / "config.yaml").resolve()
    config, blanks = _BLANK.subn(rb"\1 " + zone.encode() + b" ", path.read_bytes())
    if is_first and blanks == 1:
        with replacing(path) as draft:
            draft.write_bytes(config)
            draft.chmod(path.stat().st_mode)
        say(f"{zone} is now the study's `analysis.timezone`")
    else:
        say(
            f"{zone} was used for these files only; for hours and weekdays, set `analysis.timezone`"
        )
