"""Each step leaves its finding in `work/findings/`; `results/findings.json` joins them."""

import json
from pathlib import Path
from typing import Any

from burstlab.base.publish import replacing

FOLDER = Path("work/findings")
PATH = Path("results/findings.json")


def _write(path: Path, document: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, indent=1) + "\n")


def write_finding(key: str, finding: dict[str, Any]) -> None:
    _write(FOLDER / f"{key}.json", finding)


def join_findings(keys: list[str], asked: list[str], figures: list[str], synthetic: bool) -> None:
    """Of the figures in each finding's evidence, only those that this study draws are kept."""
    drawn = {f"figures/{name}.png" for name in figures}
    findings = {key: json.loads((FOLDER / f"{key}.json").read_text()) for key in keys}
    for key, finding in findings.items():
        finding["asked"] = key in asked or finding["verdict"] != "unknown"
        if synthetic:  # A statement gets quoted without the report around it.
            finding["statement"] = f"(Synthetic data) {finding['statement']}"
        finding["evidence"] = [
            path for path in finding["evidence"] if path in drawn or not path.startswith("figures/")
        ]
    _write(PATH, findings)


def read_findings() -> dict[str, Any]:
    return dict(json.loads(PATH.read_text()))
