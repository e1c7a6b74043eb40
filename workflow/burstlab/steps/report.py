"""Write report.html."""

from pathlib import Path
from typing import Any

from burstlab.base.publish import replacing
from burstlab.figures.stages import ALL_FIGURES
from burstlab.report.page import render
from burstlab.results.finding_files import read_findings
from burstlab.results.provenance import read_provenance

RESULTS = Path("results")


def run(figures: list[str], **study: Any) -> None:
    for entry in ALL_FIGURES:
        if entry.name not in figures:  # It would be another campaign's, or an earlier config's.
            for kind in ("png", "pdf"):
                (RESULTS / "figures" / f"{entry.name}.{kind}").unlink(missing_ok=True)
    findings, provenance = read_findings(), read_provenance()
    with replacing(RESULTS / "report.html") as draft:
        draft.write_text(render(RESULTS, findings, provenance, figures, study), encoding="utf-8")
