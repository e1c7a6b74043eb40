YEAR = analysis["year"]


rule observations:
    """Every result of the study's history, as a fraction of its probe's peak."""
    input:
        receipts=wiring.receipts,
        kept=wiring.observations,
        recipe=recipe(
            "observations",
            files=wiring.observations,
            rows=YEAR["rows"],
            facts=YEAR["changes"]["facts"],
        ),
    output:
        table="results/tables/observations.csv",
        files="results/tables/observation_files.csv",
        filters="results/tables/observation_filters.csv",
    log:
        "work/logs/observations.log",
    shell:
        "{STEP} observations {input.recipe:q} 2> {log:q}"


rule trends:
    """Divergence regions, the correlations within them, and their anomalies."""
    input:
        observations="results/tables/observations.csv",
        recipe=recipe("trends", **YEAR["trends"]),
    output:
        regions="results/tables/regions.csv",
        averages="results/tables/moving_averages.csv",
        correlations="results/tables/correlations.csv",
        overall="results/tables/correlations_overall.csv",
        windows="results/tables/windows.csv",
        anomalies="results/tables/anomalies.csv",
        attributions="results/tables/attributions.csv",
    log:
        "work/logs/trends.log",
    shell:
        "{STEP} trends {input.recipe:q} 2> {log:q}"


rule changes:
    """Each probe's shifts, and whether there was a regression."""
    input:
        observations="results/tables/observations.csv",
        files="results/tables/observation_files.csv",
        filters="results/tables/observation_filters.csv",
        recipe=recipe("changes", practical_size=analysis["practical_size"], **YEAR["changes"]),
    output:
        changes=report("results/tables/changes.csv", category="Answers"),
        histories="results/tables/histories.csv",
        finding="work/findings/regression.json",
    log:
        "work/logs/changes.log",
    shell:
        "{STEP} changes {input.recipe:q} 2> {log:q}"
