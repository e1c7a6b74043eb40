"""The step that adds the analysis' own commit and libraries to the measurements' provenance.

It is apart from `bursts.provenance`, so that a new commit reruns none of the steps that read that.
"""

import json
from pathlib import Path

from burstlab.base.publish import write_json


def run(measured_with: Path, document: Path, analysed_with: dict[str, str]) -> None:
    measured = json.loads(measured_with.read_text())
    write_json(document, {"analysed_with": analysed_with, **measured}, indent=None)
