# What cron and Prometheus read.

from burstlab.topics.alerts.freshness import basis


rule analysed:
    """What the tables that alerts rest on were made from."""
    input:
        tables=expand(
            "results/tables/{table}.csv",
            table=["components", "suspects", "target_history", "changes", "observations"],
        ),
        inventory="work/inventory.json",
        recipe=recipe("alerts.analysed", made_from=basis(wiring.study)),
    output:
        record="results/analysed.json",
    log:
        "work/logs/analysed.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --tables {input.tables:q} --inventory {input.inventory:q} "
        "--record {output.record:q} 2> {log:q}"


rule metrics:
    """The latest figures, for Prometheus."""
    input:
        findings="results/findings.json",
        tables=expand(
            "results/tables/{table}.csv",
            table=["coverage", "runs", "components", "suspects", "changes", "observations"],
        ),
        recipe=recipe(
            "alerts.metrics",
            system=wiring.study.config.filesystem.system,
            campaign=wiring.study.config.campaign,
            synthetic=wiring.study.config.synthetic,
        ),
    output:
        # Otherwise Snakemake deletes the file first, and a scrape finds nothing.
        metrics=update("results/metrics.prom"),
    log:
        "work/logs/metrics.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --findings {input.findings:q} --tables {input.tables:q} "
        "--metrics {output.metrics:q} 2> {log:q}"
