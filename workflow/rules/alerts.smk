from burstlab.ledger.analysed import WATCHED, basis

ALERT_TABLES = [table for table in WATCHED if table in TABLES]
METRIC_TABLES = ["coverage", "runs", *(it for it in ALERT_TABLES if it != "target_history")]


rule analysed:
    """What the tables that alerts rest on were made from."""
    input:
        tables=expand("results/tables/{table}.csv", table=ALERT_TABLES),
        inventory="work/inventory.json",
        recipe=recipe("analysed", made_from=basis(wiring.study), tables=ALERT_TABLES),
    output:
        record="results/analysed.json",
    log:
        "work/logs/analysed.log",
    shell:
        "{STEP} analysed {input.recipe:q} 2> {log:q}"


rule metrics:
    """The latest figures, for Prometheus."""
    input:
        findings="results/findings.json",
        tables=expand("results/tables/{table}.csv", table=METRIC_TABLES),
        recipe=recipe(
            "metrics",
            system=wiring.study.config.filesystem.system,
            campaign=wiring.study.config.campaign,
            synthetic=wiring.study.config.synthetic,
            tables=METRIC_TABLES,
        ),
    output:
        # Otherwise Snakemake deletes the file first, and a scrape finds nothing.
        metrics=update("results/metrics.prom"),
    log:
        "work/logs/metrics.log",
    shell:
        "{STEP} metrics {input.recipe:q} 2> {log:q}"
