# Whether the file system meets the config's criteria.

from burstlab.design.workload_checks import planned_results
from burstlab.engine.acceptance_recipe import page_for_vendor


rule acceptance:
    """Each criterion's verdict."""
    input:
        results="results/tables/workload_results.csv",
        targets="results/tables/workload_targets.csv",
        notes=["results/tables/notes.csv"] if wiring.study.spans_left_out else [],
        recipe=recipe(
            "acceptance.verdicts",
            criteria=[own.model_dump() for own in wiring.study.config.acceptance],
            planned=planned_results(wiring.study),
            system=wiring.study.system,
        ),
    output:
        table=report("results/tables/acceptance.csv", category="Answers"),
        finding="work/findings/acceptance.json",
    log:
        "work/logs/acceptance.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --results {input.results:q} --targets {input.targets:q} "
        "--notes {input.notes:q} --table {output.table:q} --finding {output.finding:q} 2> {log:q}"


rule acceptance_page:
    """The verdicts for a vendor, with the method, the versions and how to repeat them."""
    input:
        tables=expand(
            "results/tables/{table}.csv",
            table=["acceptance", "workload_results", "workload_targets"],
        ),
        figures=expand("results/figures/{name}.png", name={"workload_progress"} & {*wiring.figures}),
        notes=["results/tables/notes.csv"] if wiring.study.spans_left_out else [],
        provenance="results/provenance.json",
        recipe=page_for_vendor(wiring),
    output:
        page=report("results/acceptance.html", category="Answers"),
    log:
        "work/logs/acceptance_page.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --tables {input.tables:q} --figures {input.figures:q} "
        "--notes {input.notes:q} --provenance {input.provenance:q} --page {output.page:q} 2> {log:q}"
