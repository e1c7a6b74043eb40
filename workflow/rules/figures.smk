# The figures.

from burstlab.engine.figure_recipes import figure_recipes, style_recipe

LOOKS = ["work/figure_style.json"] if analysis["figures"]["style"] else []

if LOOKS:

    rule figure_style:
        """What is applied of the config's matplotlib style, once it is checked."""
        input:
            recipe=style_recipe(wiring),
        output:
            looks=LOOKS[0],
        log:
            "work/logs/figure_style.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=memory_mb,
        params:
            step=STEP,
        shell:
            "{params.step} {input.recipe:q} --looks {output.looks:q} 2> {log:q}"


rule figure:
    """One figure, from saved tables."""
    input:
        tables=lambda wildcards: expand(
            "results/tables/{table}.csv", table=wiring.figures[wildcards.name].tables
        ),
        looks=LOOKS,
        recipe=wiring.recipes.add_each(figure_recipes(wiring)),
    output:
        png=report(
            "results/figures/{name}.png",
            caption="figure.rst",
            category="Figures",
            labels={"figure": "{name}"},
        ),
        pdf="results/figures/{name}.pdf",
        csv="results/figures/{name}.csv",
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
        "--pdf {output.pdf:q} --values {output.csv:q} --looks {input.looks:q} 2> {log:q}"
