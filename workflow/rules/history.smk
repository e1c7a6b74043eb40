YEAR = analysis["year"]


rule daily:
    """The daily probes' results, and the days that gave none."""
    input:
        tables=expand(
            "results/tables/{table}.csv", table=["instances", "runs", "coverage", "provenance"]
        ),
        topologies=wiring.topologies,
        recipe=recipe(
            "daily",
            system=wiring.study.config.filesystem.system,
            planned=wiring.daily_probes,
            files=wiring.topologies,
            **analysis["topology"],
        ),
    output:
        table="results/tables/daily.csv",
    log:
        "work/logs/daily.log",
    shell:
        "{STEP} daily {input.recipe:q} 2> {log:q}"


rule observations:
    """Every result of the study's history, as a fraction of its probe's peak."""
    input:
        daily="results/tables/daily.csv",
        kept=wiring.observations,
        telemetry=wiring.telemetry,
        recipe=recipe(
            "observations",
            files=wiring.observations,
            telemetry=wiring.telemetry,
            rows=YEAR["rows"],
            facts=YEAR["changes"]["facts"],
        ),
    output:
        table="results/tables/observations.csv",
        features="results/tables/features.csv",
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
