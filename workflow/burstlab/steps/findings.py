"""Join the steps' findings into findings.json."""

from burstlab.results.finding_files import join_findings


def run(keys: list[str], asked: list[str], figures: list[str], synthetic: bool) -> None:
    join_findings(keys, asked, figures, synthetic)
