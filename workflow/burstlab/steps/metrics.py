"""Write the latest figures for Prometheus."""

from pathlib import Path

from burstlab.base.publish import replacing
from burstlab.results.finding_files import read_findings
from burstlab.results.tables import read_table
from burstlab.topics.alerts.metrics import exposition

PATH = Path("results/metrics.prom")


def run(system: str, campaign: str, synthetic: bool, tables: list[str]) -> None:
    labels = {"study": Path.cwd().name, "campaign": campaign, "system": system}
    found = read_findings()
    text = exposition({name: read_table(name) for name in tables}, found, labels, synthetic)
    with replacing(PATH) as draft:
        draft.write_bytes(text)
