rule tool_results:
    """The results that were imported from other benchmarks."""
    input:
        after=AFTER_PROBES,
        kept=wiring.kept["tools"],
        recipe=recipe("tools.tool_results", renamed=wiring.study.joined_names),
    output:
        table="results/tables/tool_results.csv",
        files="results/tables/tool_files.csv",
    log:
        "work/logs/tool_results.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --kept {input.kept:q} --table {output.table:q} "
        "--files {output.files:q} 2> {log:q}"
