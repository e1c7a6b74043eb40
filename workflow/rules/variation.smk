# How speed varies between components, places and times (Xie et al. 2020, section 5).


rule scores:
    """LEB and PEB of every unstriped, unshared pair, and the peers that it is compared with."""
    input:
        pairs="results/pairs.h5",
        runs="results/tables/runs.csv",
        recipe=recipe("scores", **analysis["components"]),
    output:
        scores="results/scores.h5",
        history="results/tables/target_history.csv",
    log:
        "work/logs/scores.log",
    priority: 2
    shell:
        "{STEP} scores {input.recipe:q} 2> {log:q}"


rule components:
    """A verdict on every node, target and server."""
    input:
        pairs="results/pairs.h5",
        scores="results/scores.h5",
        recipe=recipe(
            "components",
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
    shell:
        "{STEP} components {input.recipe:q} 2> {log:q}"


rule target_pattern:
    """Whether speed follows target numbering."""
    input:
        history="results/tables/target_history.csv",
        components="results/tables/components.csv",
        recipe=recipe("target_pattern", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/target_pattern.csv", category="Answers"),
        finding="work/findings/target_pattern.json",
    log:
        "work/logs/target_pattern.log",
    shell:
        "{STEP} target_pattern {input.recipe:q} 2> {log:q}"


rule persistence:
    """How long a target stays low, and how long normal."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("persistence"),
    output:
        summary=report("results/tables/persistence.csv", category="Answers"),
        samples="results/tables/time_series.csv",
        stretches="results/tables/stretches.csv",
        curves="results/tables/stretch_lengths.csv",
    log:
        "work/logs/persistence.log",
    shell:
        "{STEP} persistence {input.recipe:q} 2> {log:q}"


rule predictable:
    """Whether avoiding the targets that were slow would have helped."""
    input:
        scores="results/scores.h5",
        components="results/tables/components.csv",
        persistence="results/tables/persistence.csv",
        recipe=recipe("predictable", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/predictable.csv", category="Answers"),
        finding="work/findings/predictable.json",
    log:
        "work/logs/predictable.log",
    shell:
        "{STEP} predictable {input.recipe:q} 2> {log:q}"


rule locality:
    """Whether the density of a job's nodes matters."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        topologies=wiring.topologies,
        recipe=recipe(
            "locality",
            practical_size=analysis["practical_size"],
            files=wiring.topologies,
            **analysis["topology"],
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
    shell:
        "{STEP} locality {input.recipe:q} 2> {log:q}"


rule calendar:
    """Whether speed follows the hour or the weekday."""
    input:
        scores="results/scores.h5",
        instances="results/tables/instances.csv",
        provenance="results/provenance.json",
        recipe=recipe(
            "calendar", practical_size=analysis["practical_size"], timezone=analysis["timezone"]
        ),
    output:
        slots=report("results/tables/calendar.csv", category="Answers"),
        tests="results/tables/calendar_tests.csv",
        hours="work/findings/hour_of_day.json",
        days="work/findings/day_of_week.json",
    log:
        "work/logs/calendar.log",
    shell:
        "{STEP} calendar {input.recipe:q} 2> {log:q}"
