# Which stage of the write path limits writes (Xie et al. 2020, section 4).


rule distributions:
    """The spread of single pairs' bandwidths and times."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("limits.distributions"),
    output:
        bandwidth="results/tables/client_bandwidth.csv",
        times="results/tables/completion_times.csv",
        scores="results/tables/server_scores.csv",
    log:
        "work/logs/distributions.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--bandwidth {output.bandwidth:q} --times {output.times:q} --scores {output.scores:q} "
        "2> {log:q}"


rule peak:
    """Whether the saturation sweeps level off, and the target's peak."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("limits.peak", practical_size=analysis["practical_size"], **analysis["peak"]),
    output:
        peak=report("results/tables/peak.csv", category="Answers"),
        plateau_table=report("results/tables/plateaus.csv", category="Answers"),
    log:
        "work/logs/peak.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} --peak {output.peak:q} "
        "--plateau-table {output.plateau_table:q} 2> {log:q}"


rule outliers:
    """The share of low outliers by client count, and how close their nodes were."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        topologies="work/topologies.json",
        recipe=recipe("limits.outliers", topology=analysis["topology"], **analysis["outliers"]),
    output:
        table=report("results/tables/outliers.csv", category="Answers"),
        distances="results/tables/outlier_distances.csv",
    log:
        "work/logs/outliers.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} --table {output.table:q} "
        "--pairs {input.pairs:q} --topologies {input.topologies:q} "
        "--distances {output.distances:q} 2> {log:q}"


rule bottleneck:
    """Which stage limits writes."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        targets="results/tables/targets.csv",
        peak="results/tables/peak.csv",
        plateaus="results/tables/plateaus.csv",
        outliers="results/tables/outliers.csv",
        distances="results/tables/outlier_distances.csv",
        recipe=recipe("limits.bottleneck", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/bottleneck.csv", category="Answers"),
        finding="work/findings/bottleneck.json",
    log:
        "work/logs/bottleneck.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--targets {input.targets:q} --peak {input.peak:q} --plateaus {input.plateaus:q} "
        "--outliers {input.outliers:q} --distances {input.distances:q} --table {output.table:q} "
        "--finding {output.finding:q} 2> {log:q}"


rule stragglers:
    """How much the slowest pairs cost."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("limits.stragglers", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/stragglers.csv", category="Answers"),
        finding="work/findings/stragglers.json",
    log:
        "work/logs/stragglers.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} --table {output.table:q} "
        "--finding {output.finding:q} 2> {log:q}"


rule write_sharing:
    """Whether a shared file is slower."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("limits.write_sharing", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/write_sharing.csv", category="Answers"),
        finding="work/findings/write_sharing.json",
    log:
        "work/logs/write_sharing.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} --table {output.table:q} "
        "--finding {output.finding:q} 2> {log:q}"


rule striping:
    """Whether striping helps."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("limits.striping", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/striping.csv", category="Answers"),
        finding="work/findings/striping.json",
    log:
        "work/logs/striping.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} --table {output.table:q} "
        "--finding {output.finding:q} 2> {log:q}"
