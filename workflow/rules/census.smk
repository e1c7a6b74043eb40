rule census:
    """The sizes and ages of the files that were counted, and their growth."""
    input:
        after=AFTER_PROBES,
        kept=wiring.kept["census"],
        recipe=recipe("census.contents"),
    output:
        tables=expand("results/tables/{table}.csv", table=wiring.topics["census"].tables),
    log:
        "work/logs/census.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --kept {input.kept:q} --tables {output.tables:q} "
        "2> {log:q}"
