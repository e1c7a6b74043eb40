workflow.register_resource("probe_slot", 1)

JOB_ORDER = {Path(receipt).stem: place for place, receipt in enumerate(wiring.receipts)}


rule image:
    """Find or build the probe's image. It lives in a cache that all studies share."""
    input:
        request="work/requests/image.json",
    output:
        runtime="work/runtime.json",
    log:
        "work/logs/image.log",
    localrule: True
    shell:
        "{STEP} image {input.request:q} 2> {log:q}"


# Under a cluster profile, the submit and status commands do this rule's work in place of its shell
# line, so that a queued job depends on nothing but its frozen plan.
rule probe:
    """One MPI launch. The output is only a receipt, so that Snakemake never deletes a measurement."""
    input:
        request="work/requests/{job}.json",
        runtime="work/runtime.json",
    output:
        receipt="work/receipts/{job}.done",
    log:
        "work/logs/{job}.log",
    priority: lambda wildcards: len(JOB_ORDER) - JOB_ORDER.get(wildcards.job, 0)
    resources:
        probe_slot=1,
    shell:
        "{STEP} probe {input.request:q} 2> {log:q}"
