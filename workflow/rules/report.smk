# The page, and what it is made of.

from burstlab.engine.report_recipes import analysed_with, methods_recipe, page_recipe, questions

if wiring.empty_tables:

    rule empty_tables:
        """Headers alone, for the topics that have no data."""
        input:
            recipe=recipe("results.empty_tables"),
        output:
            tables=expand("results/tables/{table}.csv", table=wiring.empty_tables),
        log:
            "work/logs/empty_tables.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=memory_mb,
        params:
            step=STEP,
        shell:
            "{params.step} {input.recipe:q} --tables {output.tables:q} 2> {log:q}"


include: "figures.smk"


rule findings:
    """All the verdicts in one file."""
    input:
        answers=expand("work/findings/{key}.json", key=wiring.findings),
        recipe=recipe(
            "report.findings", questions=questions(wiring), synthetic=wiring.study.config.synthetic
        ),
    output:
        findings=report("results/findings.json", category="Answers"),
    log:
        "work/logs/findings.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --answers {input.answers:q} "
        "--findings {output.findings:q} 2> {log:q}"


rule provenance:
    """What the runs were measured with, and what analysed them."""
    input:
        measured_with="work/provenance.json",
        recipe=recipe("report.provenance", analysed_with=analysed_with()),
    output:
        document="results/provenance.json",
    log:
        "work/logs/provenance.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --measured-with {input.measured_with:q} "
        "--document {output.document:q} 2> {log:q}"


rule methods:
    """What was measured and how it was analysed, as prose for a paper."""
    input:
        provenance="results/provenance.json",
        tables=expand("results/tables/{table}.csv", table=wiring.tables + wiring.empty_tables),
        recipe=methods_recipe(wiring),
    output:
        document=report("results/methods.md", category="Answers"),
    log:
        "work/logs/methods.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --provenance {input.provenance:q} "
        "--tables {input.tables:q} --document {output.document:q} 2> {log:q}"


rule report:
    """One HTML file with the answers, figures, tables, coverage and provenance."""
    input:
        findings="results/findings.json",
        provenance="results/provenance.json",
        tables=expand("results/tables/{table}.csv", table=wiring.tables + wiring.empty_tables),
        figures=expand("results/figures/{name}.png", name=wiring.figures),
        pdfs=expand("results/figures/{name}.pdf", name=wiring.figures),
        plotted=expand("results/figures/{name}.csv", name=wiring.figures),
        methods="results/methods.md",
        custom=list(wiring.custom.outputs),
        recipe=page_recipe(wiring),
    output:
        page=report("results/report.html", category="Answers"),
    log:
        "work/logs/report.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --findings {input.findings:q} "
        "--provenance {input.provenance:q} --tables {input.tables:q} --figures {input.figures:q} "
        "--plotted {input.plotted:q} --methods {input.methods:q} "
        "--custom {input.custom:q} --page {output.page:q} 2> {log:q}"
