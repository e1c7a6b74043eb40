"""`python -m burstlab.steps.census_job REQUEST`: what a census's batch job runs."""

import json
import sys
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX, NOTE_PREFIX
from burstlab.topics.census.take import Options, take_census


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _note(message: str) -> None:
    _say(NOTE_PREFIX + message)


def main(request: Path) -> int:
    try:
        settings = json.loads(request.read_text())["settings"]
        study, roots, label = (settings.pop(key) for key in ("study", "roots", "label"))
        folders, options = list(map(Path, roots)), Options(**settings)
        census, path = take_census(Path(study), folders, options, _note, label=label)
    except (UserError, OSError) as error:
        _say(f"{ERROR_PREFIX}{error}")
        return 1
    _say(f"Not whole, since {census.stopped}: {path}" if census.stopped else f"Wrote {path}")
    return int(bool(census.stopped))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
