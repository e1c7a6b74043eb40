# The rules that this study needs, and the names that every rule file may use.

from burstlab.base.project import ROOT
from burstlab.engine.memory import share_memory

wiring = config["wiring"]
analysis = wiring.study.config.analysis.model_dump(mode="json")
recipe = wiring.recipes.add
STEP = wiring.step_command
# Used under `--software-deployment-method conda`. Otherwise steps run in Snakemake's own Python.
ENVIRONMENT = str(ROOT / "envs" / "analysis.yaml")
# Room for the libraries, and for the inputs as frames.
memory_mb = lambda wildcards, input: 1000 + int(4 * input.size_mb)
# As an input, this makes a step wait for the probes, so that it does not disturb them.
AFTER_PROBES = ancient("work/inventory.json")


include: "rules/measure.smk"


if wiring.analyses:
    measuring = {each.name for each in wiring.own_rules()}
    for file in wiring.rule_files:

        include: file

    with wiring.custom.noting_outputs(workflow):
        for file in wiring.custom.files:

            include: file
    include: "rules/report.smk"
    include: "rules/recipes.smk"

    if "scheduler" not in config or wiring.study.config.scheduler.analysis == "login":
        share_memory(workflow, (own for own in wiring.own_rules() if own.name not in measuring))


if wiring.study.config.scheduler.analysis == "login":
    workflow.localrules(*(each.name for each in wiring.own_rules()))
