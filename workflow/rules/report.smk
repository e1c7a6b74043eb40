FIGURE_RECIPES = {name: wiring.figure_recipe(entry) for name, entry in wiring.figures.items()}


rule figure:
    """One figure, from saved tables."""
    input:
        tables=lambda wildcards: expand(
            "results/tables/{table}.csv", table=wiring.figures[wildcards.name].tables
        ),
        recipe=lambda wildcards: FIGURE_RECIPES[wildcards.name],
    output:
        png=report(
            "results/figures/{name}.png",
            caption="figure.rst",
            category="Figures",
            labels={"figure": "{name}"},
        ),
        pdf="results/figures/{name}.pdf",
    log:
        "work/logs/figure-{name}.log",
    params:
        caption=lambda wildcards: wiring.figures[wildcards.name].caption,
    shell:
        "{STEP} figure {input.recipe:q} 2> {log:q}"


rule findings:
    """All the verdicts in one file."""
    input:
        parts=expand("work/findings/{key}.json", key=wiring.findings),
        recipe=recipe(
            "findings",
            keys=wiring.findings,
            asked=wiring.asked,
            figures=list(wiring.figures),
            synthetic=wiring.study.config.synthetic,
        ),
    output:
        findings=report("results/findings.json", category="Answers"),
    log:
        "work/logs/findings.log",
    shell:
        "{STEP} findings {input.recipe:q} 2> {log:q}"


rule report:
    """One HTML file with the answers, figures, tables, coverage and provenance."""
    input:
        findings="results/findings.json",
        provenance="results/provenance.json",
        tables=expand("results/tables/{table}.csv", table=wiring.tables),
        figures=expand("results/figures/{name}.{kind}", name=wiring.figures, kind=["png", "pdf"]),
        recipe=recipe(
            "report",
            figures=list(wiring.figures),
            system=wiring.study.config.filesystem.system,
            campaign=wiring.study.config.campaign,
            synthetic=wiring.study.config.synthetic,
            names=wiring.study.config.report.names,
            analysis=analysis,
            stages=wiring.stages_on,
        ),
    output:
        page=report("results/report.html", category="Answers"),
    log:
        "work/logs/report.log",
    shell:
        "{STEP} report {input.recipe:q} 2> {log:q}"
