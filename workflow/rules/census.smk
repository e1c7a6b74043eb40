CENSUSES = wiring.stages["census"]


rule census:
    """The sizes and ages of the files that were counted, and their growth."""
    input:
        receipts=wiring.receipts,
        kept=CENSUSES,
        recipe=recipe("census", files=CENSUSES),
    output:
        tables=expand("results/tables/{table}.csv", table=STAGES["census"].tables),
    log:
        "work/logs/census.log",
    shell:
        "{STEP} census {input.recipe:q} 2> {log:q}"
