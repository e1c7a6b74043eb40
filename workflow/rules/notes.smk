# The operators' notes.


rule notes:
    """The config's notes, and what each leaves out."""
    input:
        inventory="work/inventory.json",
        imported=["results/tables/tool_results.csv"] if "tools" in wiring.topics else [],
        recipe=recipe("notes.listing", **wiring.study.noted, selection=wiring.study.selection),
    output:
        table=report("results/tables/notes.csv", category="Coverage"),
    log:
        "work/logs/notes.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --inventory {input.inventory:q} "
        "--imported {input.imported:q} --table {output.table:q} 2> {log:q}"
