"""A new study without experiments, for data that comes from elsewhere."""

import json
from pathlib import Path

from burstlab.design.study import Study, write_config

_CONFIG = """\
# A study of imported files: `burstlab import` adds to it, and `burstlab analyse` reports on it.
# docs/config.md lists every key.
{synthetic}campaign: {campaign}

filesystem:
  name: {system}

analysis:
  practical_size: 0.1 # Effects under 10 % do not count as findings.
  timezone: {timezone} # The site's, such as America/New_York, for hours and weekdays.
  conditions:
    count_overlapped: true # Other tools' times may be rough, so overlaps are only pointed out.
"""


def create(
    folder: Path,
    system: str = "",
    campaign: str = "main",
    timezone: str | None = None,
    synthetic: bool = False,
) -> Study:
    text = _CONFIG.format(
        synthetic="synthetic: true\n" * synthetic,
        campaign=json.dumps(campaign),
        system=json.dumps(system or folder.resolve().name, ensure_ascii=False),
        timezone=timezone or "",
    )
    write_config(folder, text, found_none=True)
    return Study.open(folder)
