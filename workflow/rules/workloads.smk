# The study's own workloads, and the results of other tools.


rule workloads:
    """Each workload's rate over jobs, within a run, and target by target."""
    input:
        inventory="work/inventory.json",
        imported=["results/tables/tool_results.csv"] if "tools" in wiring.topics else [],
        recipe=recipe(
            "workloads.tables", practical_size=analysis["practical_size"], **wiring.study.selection
        ),
    output:
        workloads=report("results/tables/workloads.csv", category="Answers"),
        results="results/tables/workload_results.csv",
        progress="results/tables/workload_progress.csv",
        targets="results/tables/workload_targets.csv",
        finding="work/findings/workload_targets.json",
    log:
        "work/logs/workloads.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --inventory {input.inventory:q} "
        "--imported {input.imported:q} --workloads {output.workloads:q} "
        "--results {output.results:q} --progress {output.progress:q} "
        "--targets {output.targets:q} --finding {output.finding:q} 2> {log:q}"
