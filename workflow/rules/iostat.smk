RECORDINGS = wiring.stages["devices"]


rule devices:
    """What the servers' block devices moved over time, and when they were idle."""
    input:
        receipts=wiring.receipts,
        kept=RECORDINGS,
        recipe=recipe("devices", files=RECORDINGS, **analysis["devices"]),
    output:
        tables=expand("results/tables/{table}.csv", table=STAGES["devices"].tables),
    log:
        "work/logs/devices.log",
    shell:
        "{STEP} devices {input.recipe:q} 2> {log:q}"
