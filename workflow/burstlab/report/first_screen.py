"""What the top of the page says, and the evidence that it leads to."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from jinja2.environment import TemplateModule

from burstlab.base.plugins import topics
from burstlab.report import bandwidth
from burstlab.report.concerns import concerns
from burstlab.report.part_evidence import evidence_of
from burstlab.report.parts import Row, parts_in
from burstlab.report.target_map import target_map
from burstlab.results.findings import Severity, Verdict

_MOST_TILES = 3


def _place(finding: Row) -> tuple[bool, int]:
    """The worst first, and what is not settled last."""
    is_open = finding["verdict"] == Verdict.UNKNOWN and finding["severity"] == Severity.INFO
    return is_open, list(Severity).index(finding["severity"])


def first_screen(
    tables: Mapping[str, pd.DataFrame],
    findings: Mapping[str, Row],
    sections: Sequence[TemplateModule],
) -> dict[str, Any]:
    questions = {key: own for topic in topics() for key, own in topic.findings.items()}
    asked = [
        finding | {"key": key, "vital": Severity.PROBLEM in questions[key].severities}
        for key, finding in findings.items()
        if finding["asked"]
    ]
    parts, results = parts_in(tables), bandwidth.measured(tables)
    has_suspects = any('id="suspects"' in str(section) for section in sections)
    anchor = "suspects" if has_suspects else "triage"
    of_topics = [tile for section in sections for tile in getattr(section, "tiles", ())]
    return {
        "asked": sorted(asked, key=_place),
        "concerns": concerns(tables, parts, findings, questions, anchor),
        "tiles": bandwidth.tiles(results, tables) or of_topics[:_MOST_TILES],
        "bars": bandwidth.bars(results),
        "highlights": [own for section in sections for own in getattr(section, "highlights", ())],
        "map": target_map(parts),
        "parts": parts,
        "evidence": evidence_of(parts, tables),
    }
