"""What becomes of `--timezone` in a study that an earlier import created without one."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

from burstlab.base.errors import Say
from burstlab.base.publish import replacing
from burstlab.base.textfiles.text import UNREADABLE, read_text
from burstlab.design.study import Study

_WITHOUT_CLOCKS = {"_census", "_darshan", "_imports", "_topology"}


def _fill_in_zone(path: Path, zone: str) -> bool:
    """Set `analysis.timezone` if the config has that key with no value, and say whether it had."""
    text, edited, yaml = read_text(path), io.StringIO(), YAML()
    yaml.preserve_quotes, yaml.width = True, len(text) + len(zone) + 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    config = yaml.load(text)
    # A comment in another encoding could not be written back as it was.
    if (config.get("analysis") or {}).get("timezone", zone) or UNREADABLE in text:
        return False
    config["analysis"]["timezone"] = zone
    yaml.dump(config, edited)
    with replacing(path) as draft:
        draft.write_bytes(edited.getvalue().encode())
        draft.chmod(path.stat().st_mode)
    return True


@contextmanager
def keeping_zone(folder: Path, zone: str | None, say: Say) -> Iterator[None]:
    """Around an import. If it brings the study's first wall-clock times, the zone is kept."""
    study = Study.find(folder) if zone else None
    is_first = {path.name for path in folder.glob("measurements/*")} <= _WITHOUT_CLOCKS
    yield
    if not (study and zone) or study.config.analysis.timezone:
        return
    if is_first and _fill_in_zone((folder / "config.yaml").resolve(), zone):
        say(f"{zone} is now the study's `analysis.timezone`")
    else:
        fix = "for hours and weekdays, set `analysis.timezone`"
        say(f"{zone} was used for these files only; {fix}")
