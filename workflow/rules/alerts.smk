# What cron and Prometheus read.

from burstlab.topics.alerts.freshness import basis

ALERTING = ["outages", "components", "suspects", "changes", "histories", "observations", "runs"]


rule outages:
    """When a probe, target, server or node was far below its own history, or failed."""
    input:
        observations="results/tables/observations.csv",
        others="results/tables/other_observations.csv",
        daily="results/tables/daily.csv",
        pairs="results/pairs.h5",
        runs="results/tables/runs.csv",
        recipe=recipe(
            "alerts.outages",
            **analysis["alerts"],
            period=[analysis["year"]["rows"][key] for key in ("since", "before")],
            **wiring.study.noted,
        ),
    output:
        table=report("results/tables/outages.csv", category="Answers"),
    log:
        "work/logs/outages.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --observations {input.observations:q} "
        "--daily {input.daily:q} --pairs {input.pairs:q} --runs {input.runs:q} "
        "--others {input.others:q} --table {output.table:q} 2> {log:q}"


rule analysed:
    """What the tables that alerts rest on were made from."""
    input:
        tables=expand(
            "results/tables/{table}.csv",
            table=[*ALERTING, "target_history"],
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
            table=[*ALERTING, "coverage"],
        ),
        recipe=recipe(
            "alerts.metrics",
            system=wiring.study.system,
            campaign=wiring.study.config.campaign,
            synthetic=wiring.study.config.synthetic,
            **wiring.study.noted,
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
