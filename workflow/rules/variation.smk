# How speed varies between components, places and times (Xie et al. 2020, section 5).


rule target_survey:
    """What each target gave in the survey."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("variation.target_survey"),
    output:
        table="results/tables/target_survey.csv",
    log:
        "work/logs/target_survey.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--table {output.table:q} 2> {log:q}"


rule scores:
    """LEB and PEB of every unstriped, unshared pair, and the peers that it is compared with."""
    input:
        pairs="results/pairs.h5",
        runs="results/tables/runs.csv",
        recipe=recipe("variation.scores", **analysis["components"]),
    output:
        scores="results/scores.h5",
        history="results/tables/target_history.csv",
    log:
        "work/logs/scores.log",
    priority: 2
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --runs {input.runs:q} "
        "--scores {output.scores:q} --history {output.history:q} 2> {log:q}"


rule components:
    """A verdict on every node, target and server."""
    input:
        pairs="results/pairs.h5",
        scores="results/scores.h5",
        triage=["results/tables/triage_suspects.csv"] if "triage" in wiring.topics else [],
        recipe=recipe(
            "variation.slow_components",
            practical_size=analysis["practical_size"],
            classes=list(analysis["components"]["classes"]),
        ),
    output:
        components=report("results/tables/components.csv", category="Answers"),
        suspects=report("results/tables/suspects.csv", category="Answers"),
        finding="work/findings/slow_components.json",
    log:
        "work/logs/components.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --scores {input.scores:q} "
        "--triage {input.triage:q} --components {output.components:q} "
        "--suspects {output.suspects:q} --finding {output.finding:q} 2> {log:q}"


rule part_history:
    """Each part against its peers over time, and with each part that it was paired with."""
    input:
        scores="results/scores.h5",
        suspects="results/tables/suspects.csv",
        recipe=recipe("variation.part_history", practical_size=analysis["practical_size"]),
    output:
        history="results/tables/part_history.csv",
        pairings="results/tables/pairings.csv",
    log:
        "work/logs/part_history.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --scores {input.scores:q} --suspects {input.suspects:q} "
        "--history {output.history:q} --pairings {output.pairings:q} 2> {log:q}"


rule target_pattern:
    """Whether speed follows target numbering."""
    input:
        history="results/tables/target_history.csv",
        components="results/tables/components.csv",
        recipe=recipe("variation.target_pattern", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/target_pattern.csv", category="Answers"),
        finding="work/findings/target_pattern.json",
    log:
        "work/logs/target_pattern.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --history {input.history:q} "
        "--components {input.components:q} --table {output.table:q} --finding {output.finding:q} "
        "2> {log:q}"


rule persistence:
    """How long a target stays low, and how long normal."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("variation.persistence"),
    output:
        summary=report("results/tables/persistence.csv", category="Answers"),
        samples="results/tables/time_series.csv",
        stretches="results/tables/stretches.csv",
        curves="results/tables/stretch_lengths.csv",
    log:
        "work/logs/persistence.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--summary {output.summary:q} --samples {output.samples:q} "
        "--stretches {output.stretches:q} --curves {output.curves:q} 2> {log:q}"


rule predictable:
    """Whether avoiding the targets that were slow would have helped."""
    input:
        scores="results/scores.h5",
        components="results/tables/components.csv",
        persistence="results/tables/persistence.csv",
        recipe=recipe("variation.predictable", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/predictable.csv", category="Answers"),
        finding="work/findings/predictable.json",
    log:
        "work/logs/predictable.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --scores {input.scores:q} "
        "--components {input.components:q} --persistence {input.persistence:q} "
        "--table {output.table:q} --finding {output.finding:q} 2> {log:q}"


rule locality:
    """Whether the density of a job's nodes matters."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        topologies="work/topologies.json",
        recipe=recipe(
            "variation.locality",
            practical_size=analysis["practical_size"],
            topology=analysis["topology"],
        ),
    output:
        table=report("results/tables/locality.csv", category="Answers"),
        sets="results/tables/node_sets.csv",
        samples="results/tables/locality_samples.csv",
        applications="results/tables/application_locality.csv",
        placements="results/tables/application_placements.csv",
        finding="work/findings/locality.json",
    log:
        "work/logs/locality.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--topologies {input.topologies:q} --table {output.table:q} --sets {output.sets:q} "
        "--samples {output.samples:q} --applications {output.applications:q} "
        "--placements {output.placements:q} --finding {output.finding:q} 2> {log:q}"


rule calendar:
    """Whether speed follows the hour or the weekday."""
    input:
        scores="results/scores.h5",
        instances="results/tables/instances.csv",
        provenance="work/provenance.json",
        recipe=recipe(
            "variation.calendar",
            practical_size=analysis["practical_size"],
            timezone=analysis["timezone"],
        ),
    output:
        slots=report("results/tables/calendar.csv", category="Answers"),
        tests="results/tables/calendar_tests.csv",
        hours="work/findings/hour_of_day.json",
        days="work/findings/day_of_week.json",
    log:
        "work/logs/calendar.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --scores {input.scores:q} --instances {input.instances:q} "
        "--provenance {input.provenance:q} --slots {output.slots:q} --tests {output.tests:q} "
        "--hours {output.hours:q} --days {output.days:q} 2> {log:q}"
