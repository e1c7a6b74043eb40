# The figures.

from burstlab.engine.figure_recipes import figure_recipes


rule figure:
    """One figure, from saved tables."""
    input:
        tables=lambda wildcards: expand(
            "results/tables/{table}.csv", table=wiring.figures[wildcards.name].tables
        ),
        recipe=wiring.recipes.add_each(figure_recipes(wiring)),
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
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
        # With `output` among its arguments, a changed caption does not redraw the figure.
        caption=lambda wildcards, output: wiring.figures[wildcards.name].caption,
    shell:
        "{params.step} {input.recipe:q} --tables {input.tables:q} --png {output.png:q} "
        "--pdf {output.pdf:q} 2> {log:q}"
