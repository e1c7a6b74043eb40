# A history of benchmark results (Lockwood et al. 2018).

from burstlab.telemetry.kept import kept_files as kept_telemetry

YEAR = analysis["year"]
NOTES = wiring.study.noted
DAILY = getattr(wiring.study.config.experiments, "daily", None)
TELEMETRY = kept_telemetry(wiring.study.folder)


rule daily:
    """The daily probes' results, and the days that gave none."""
    input:
        instances="results/tables/instances.csv",
        runs="results/tables/runs.csv",
        coverage="results/tables/coverage.csv",
        provenance="results/tables/provenance.csv",
        topologies="work/topologies.json",
        recipe=recipe(
            "history.daily",
            system=wiring.study.system,
            motifs=DAILY.motifs if DAILY else [],
            directions=DAILY.directions if DAILY else [],
            topology=analysis["topology"],
        ),
    output:
        table="results/tables/daily.csv",
    log:
        "work/logs/daily.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} --runs {input.runs:q} "
        "--coverage {input.coverage:q} --provenance {input.provenance:q} "
        "--topologies {input.topologies:q} --table {output.table:q} 2> {log:q}"


rule repeats:
    """Each experiment that ran on many days, job by job and like against like."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        provenance="results/tables/provenance.csv",
        recipe=recipe("history.repeats", practical_size=analysis["practical_size"]),
    output:
        table="results/tables/repeats.csv",
    log:
        "work/logs/repeats.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--provenance {input.provenance:q} --table {output.table:q} 2> {log:q}"


rule observations:
    """Every result of the study's history, as a fraction of its probe's peak."""
    input:
        daily="results/tables/daily.csv",
        repeats="results/tables/repeats.csv",
        workloads=["results/tables/workload_results.csv"] if "workloads" in wiring.topics else [],
        provenance="results/tables/provenance.csv",
        kept=wiring.kept["history"],
        telemetry=TELEMETRY,
        recipe=recipe(
            "history.observations",
            rows=YEAR["rows"],
            facts=YEAR["changes"]["facts"],
            renamed=wiring.study.joined_names,
            **NOTES,
        ),
    output:
        table="results/tables/observations.csv",
        others="results/tables/other_observations.csv",
        noted="results/tables/noted_observations.csv",
        incomplete="results/tables/incomplete_observations.csv",
        feature_table="results/tables/features.csv",
        files="results/tables/observation_files.csv",
        filters="results/tables/observation_filters.csv",
    log:
        "work/logs/observations.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --daily {input.daily:q} --kept {input.kept:q} "
        "--repeats {input.repeats:q} --incomplete {output.incomplete:q} "
        "--workloads {input.workloads:q} --provenance {input.provenance:q} "
        "--telemetry {input.telemetry:q} --table {output.table:q} --feature-table {output.feature_table:q} "
        "--others {output.others:q} --noted {output.noted:q} "
        "--files {output.files:q} --filters {output.filters:q} 2> {log:q}"


rule trends:
    """Divergence regions, the correlations within them, and their anomalies."""
    input:
        observations="results/tables/observations.csv",
        recipe=recipe("history.trends", trends=YEAR["trends"]),
    output:
        tables=expand(
            "results/tables/{table}.csv",
            table=[
                "regions",
                "moving_averages",
                "correlations",
                "correlations_overall",
                "windows",
                "anomalies",
                "attributions",
            ],
        ),
    log:
        "work/logs/trends.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --observations {input.observations:q} "
        "--tables {output.tables:q} 2> {log:q}"


rule changes:
    """Each probe's shifts, their events, and whether there was a regression."""
    input:
        observations="results/tables/observations.csv",
        others="results/tables/other_observations.csv",
        incomplete="results/tables/incomplete_observations.csv",
        files="results/tables/observation_files.csv",
        filters="results/tables/observation_filters.csv",
        recipe=recipe(
            "history.shifts",
            practical_size=analysis["practical_size"],
            changes=YEAR["changes"],
            period=[YEAR["rows"]["since"], YEAR["rows"]["before"]],
            **NOTES,
        ),
    output:
        table=report("results/tables/changes.csv", category="Answers"),
        events=report("results/tables/events.csv", category="Answers"),
        histories="results/tables/histories.csv",
        finding="work/findings/regression.json",
    log:
        "work/logs/changes.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --observations {input.observations:q} "
        "--others {input.others:q} --incomplete {input.incomplete:q} --events {output.events:q} "
        "--files {input.files:q} --filters {input.filters:q} --table {output.table:q} "
        "--histories {output.histories:q} --finding {output.finding:q} 2> {log:q}"
