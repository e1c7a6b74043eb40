# A recipe's name holds a hash of its step's settings, code, libraries and rule. So a change makes
# a recipe that does not exist yet, and whatever waits for it runs again.

wiring.recipes.finish(wiring.own_rules())

if wiring.recipes.missing:

    rule recipes:
        """Write the recipes that are new, and remove those that they replace."""
        input:
            # Newer than the results, so that the rule runs whichever file has been asked for.
            now=lambda wildcards: [local(path) for path in wiring.snakemakes_own_folders()],
        output:
            recipes=list(wiring.recipes.missing),
        log:
            "work/logs/recipes.log",
        priority: 4
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=200,
        params:
            step=STEP,
            contents=lambda wildcards: wiring.recipes.as_json(),
        shell:
            "printf %s {params.contents:q} | "
            "{params.step} engine.write_recipes --recipes {output.recipes:q} 2> {log:q}"
