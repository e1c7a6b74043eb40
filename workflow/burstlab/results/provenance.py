"""`results/provenance.json`."""

import json
from pathlib import Path
from typing import Any

from burstlab.base.publish import replacing

PATH = Path("results/provenance.json")


def write_provenance(document: dict[str, Any]) -> None:
    with replacing(PATH) as draft:
        draft.write_text(json.dumps(document))


def read_provenance() -> dict[str, Any]:
    return dict(json.loads(PATH.read_text()))
