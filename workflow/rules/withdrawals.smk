from burstlab.results.catalog import declared_tables


rule withdrawals:
    """The imports that the analysis leaves out."""
    input:
        after=AFTER_PROBES,
        kept=wiring.kept["withdrawals"],
        recipe=recipe(
            "withdrawals.listing",
            without_data=sorted(declared_tables().keys() - {*wiring.tables, *wiring.empty_tables}),
        ),
    output:
        table="results/tables/withdrawals.csv",
    log:
        "work/logs/withdrawals.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --kept {input.kept:q} --table {output.table:q} 2> {log:q}"
