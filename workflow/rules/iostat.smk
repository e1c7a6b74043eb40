rule devices:
    """What the servers' block devices moved over time, and when they were idle."""
    input:
        after=AFTER_PROBES,
        kept=wiring.kept["iostat"],
        recipe=recipe("iostat.devices", **analysis["devices"]),
    output:
        tables=expand("results/tables/{table}.csv", table=wiring.topics["iostat"].tables),
    log:
        "work/logs/devices.log",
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
