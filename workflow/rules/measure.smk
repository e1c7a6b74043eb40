workflow.register_resource("probe_slot", 1)


rule image:
    """Note the config as it is now, and find or build the probe's image."""
    output:
        request=temp(wiring.request),
        runtime="work/runtime.json",
    log:
        "work/logs/image.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        step=STEP,
        campaign=wiring.study.config.campaign,
        scheduler=lambda wildcards: wiring.scheduler(),
    shell:
        "{params.step} launch.prepare --campaign {params.campaign:q} "
        "--scheduler {params.scheduler:q} --request {output.request:q} "
        "--runtime {output.runtime:q} 2> {log:q}"


# Under a cluster profile the step submits a batch job and waits for it, so that a queued job
# depends on nothing but its frozen plan, and a later command can take it over.
rule probe:
    """One MPI launch. The output is only a receipt, so that Snakemake never deletes a measurement."""
    input:
        request=wiring.request,
        runtime="work/runtime.json",
    output:
        receipt=wiring.receipt,
    log:
        "work/logs/{job}.log",
    priority: lambda wildcards: wiring.priorities.get(wildcards.job, 0)
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        probe_slot=1,
    params:
        step=STEP,
        runs=lambda wildcards: wiring.jobs[wildcards.job],
        poll_s=lambda wildcards: wiring.seconds_between_status_checks(),
    shell:
        "{params.step} launch.probe --request {input.request:q} --runs {params.runs:q} "
        "--poll-s {params.poll_s} --receipt {output.receipt:q} 2> {log:q}"
