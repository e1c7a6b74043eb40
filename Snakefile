# The whole study. Without `--config study=DIR campaign=NAME`, the one in ./study.

from snakemake.utils import min_version

from burstlab.engine.wiring import wire

min_version("9.27")

wiring = wire(config, workflow)

if not wiring.prefix:

    workdir: wiring.study.folder


rule all:
    """Measure what is missing, and report."""
    input:
        lambda wildcards: wiring.targets(
            "results/report.html",
            "results/metrics.prom",
            "results/analysed.json",
            *["results/acceptance.html"] if "acceptance" in wiring.topics else [],
        ),


# The rules' paths start at the study. Where that is not the working folder, as when this file is
# another workflow's module, the prefix puts the study's folder before them.
module study:
    snakefile:
        "workflow/study.smk"
    config:
        {**config, "wiring": wiring}
    prefix:
        wiring.prefix


use rule * from study
