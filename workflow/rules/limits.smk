rule conditions:
    """Flag the runs that shifted midway or overlapped another probe."""
    input:
        pairs="results/pairs.h5",
        inventory="work/inventory.json",
        recipe=recipe("conditions", **analysis["conditions"]),
    output:
        table=report("results/tables/runs.csv", category="Coverage"),
        summary="work/summary.npz",
    log:
        "work/logs/conditions.log",
    shell:
        "{STEP} conditions {input.recipe:q} 2> {log:q}"


rule instances:
    """Bandwidth, EB, EAB and straggler gains of every instance."""
    input:
        summary="work/summary.npz",
        runs="results/tables/runs.csv",
        recipe=recipe("instances", **analysis["peak"]),
    output:
        table="results/tables/instances.csv",
    log:
        "work/logs/instances.log",
    priority: 3
    shell:
        "{STEP} instances {input.recipe:q} 2> {log:q}"


rule distributions:
    """The spread of single pairs' bandwidths and times."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("distributions"),
    output:
        bandwidth="results/tables/client_bandwidth.csv",
        times="results/tables/completion_times.csv",
    log:
        "work/logs/distributions.log",
    shell:
        "{STEP} distributions {input.recipe:q} 2> {log:q}"


rule peak:
    """Whether the saturation sweeps level off, and the target's peak."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("peak", practical_size=analysis["practical_size"], **analysis["peak"]),
    output:
        peak=report("results/tables/peak.csv", category="Answers"),
        plateaus=report("results/tables/plateaus.csv", category="Answers"),
    log:
        "work/logs/peak.log",
    shell:
        "{STEP} peak {input.recipe:q} 2> {log:q}"


rule outliers:
    """The share of low outliers by client count."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("outliers", **analysis["outliers"]),
    output:
        table=report("results/tables/outliers.csv", category="Answers"),
    log:
        "work/logs/outliers.log",
    shell:
        "{STEP} outliers {input.recipe:q} 2> {log:q}"


rule bottleneck:
    """Which stage limits writes."""
    input:
        instances="results/tables/instances.csv",
        peak="results/tables/peak.csv",
        plateaus="results/tables/plateaus.csv",
        outliers="results/tables/outliers.csv",
        recipe=recipe("bottleneck", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/bottleneck.csv", category="Answers"),
        finding="work/findings/bottleneck.json",
    log:
        "work/logs/bottleneck.log",
    shell:
        "{STEP} bottleneck {input.recipe:q} 2> {log:q}"


rule stragglers:
    """How much the slowest pairs cost."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("stragglers", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/stragglers.csv", category="Answers"),
        finding="work/findings/stragglers.json",
    log:
        "work/logs/stragglers.log",
    shell:
        "{STEP} stragglers {input.recipe:q} 2> {log:q}"


rule write_sharing:
    """Whether a shared file is slower."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("write_sharing", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/write_sharing.csv", category="Answers"),
        finding="work/findings/write_sharing.json",
    log:
        "work/logs/write_sharing.log",
    shell:
        "{STEP} write_sharing {input.recipe:q} 2> {log:q}"


rule striping:
    """Whether striping helps."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("striping", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/striping.csv", category="Answers"),
        finding="work/findings/striping.json",
    log:
        "work/logs/striping.log",
    shell:
        "{STEP} striping {input.recipe:q} 2> {log:q}"


rule target_survey:
    """What each target gave in the survey."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("target_survey"),
    output:
        table="results/tables/target_survey.csv",
    log:
        "work/logs/target_survey.log",
    shell:
        "{STEP} target_survey {input.recipe:q} 2> {log:q}"
