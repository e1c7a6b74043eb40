"""Write report.html."""

import json
from pathlib import Path
from typing import Any

from burstlab.report.page import render
from burstlab.schema.publish import replacing

RESULTS = Path("results")


def run(figures: list[str], **study: Any) -> None:
    findings, provenance = (
        json.loads((RESULTS / f"{name}.json").read_text()) for name in ("findings", "provenance")
    )
    with replacing(RESULTS / "report.html") as draft:
        draft.write_text(render(RESULTS, findings, provenance, figures, study), encoding="utf-8")
