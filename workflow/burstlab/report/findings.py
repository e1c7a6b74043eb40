"""The step that joins each topic's answers and its declared questions into findings.json."""

import json
from pathlib import Path
from typing import Any

from burstlab.base.publish import write_json
from burstlab.results.findings import SYNTHETIC, Severity, Verdict, answer


def run(
    answers: list[Path], findings: Path, questions: dict[str, dict[str, Any]], synthetic: bool
) -> None:
    answered = {path.stem: json.loads(path.read_text()) for path in answers}
    joined = {}
    for key, question in questions.items():
        without_data = answer(Verdict.UNKNOWN, *question.pop("without_data"))
        usual, details = question.pop("by_verdict"), dict.fromkeys(question.pop("details"))
        joined[key] = finding = question | answered.get(key, vars(without_data))
        finding |= details | finding.pop("details")
        headline, severity = usual[finding["verdict"]]
        finding["headline"] = finding["headline"] or headline
        finding["severity"] = finding["severity"] or severity
        finding["asked"] |= finding["verdict"] != Verdict.UNKNOWN or finding["value"] is not None
        finding["asked"] |= finding["severity"] != Severity.INFO
        if synthetic:  # These get quoted without the report around them.
            for text in ("headline", "statement"):
                finding[text] = SYNTHETIC + finding[text]
    write_json(findings, joined)
