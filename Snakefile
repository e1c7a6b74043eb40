# The whole study. Without `--config study=DIR campaign=NAME`, the one in ./study.

from pathlib import Path

from snakemake.utils import min_version

from burstlab.figures.stages import STAGES
from burstlab.report.contents import TABLES
from burstlab.rules.wiring import STEP, wire

min_version("9.27")

wiring = wire(config, Path.cwd(), workflow.is_main_process)
analysis = wiring.analysis
recipe = wiring.recipe


workdir: wiring.study.folder


rule all:
    """Measure what is missing, and report."""
    input:
        receipts=wiring.receipts,
        report=["results/report.html"] if wiring.analyses else [],
        watch=["results/metrics.prom", "results/analysed.json"] if wiring.analyses else [],


include: "workflow/rules/measure.smk"
include: "workflow/rules/collect.smk"
include: "workflow/rules/analyse.smk"
include: "workflow/rules/variation.smk"
include: "workflow/rules/applications.smk"
include: "workflow/rules/year.smk"
include: "workflow/rules/darshan.smk"
include: "workflow/rules/devices.smk"
include: "workflow/rules/census.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/monitor.smk"


wiring.fingerprints.save()

if wiring.study.config.scheduler.analysis == "login":
    workflow.localrules(*(each.name for each in workflow.rules if each.name != "probe"))
