# From run files to one row for each instance.


# Without a new measurement or job, work/inventory.json is a plain input, and nothing reruns.
if wiring.inventory_is_stale:

    rule inventory:
        """List the run files and jobs under measurements/."""
        input:
            after=wiring.receipts,
            recipe=recipe("ledger.scan", command=wiring.command, renamed=wiring.study.joined_names),
        output:
            inventory="work/inventory.json",
        log:
            "work/logs/inventory.log",
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=memory_mb,
        params:
            step=STEP,
        shell:
            "{params.step} {input.recipe:q} --inventory {output.inventory:q} 2> {log:q}"


rule collect:
    """Join the campaign's run files."""
    input:
        inventory="work/inventory.json",
        recipe=recipe("bursts.collect", **wiring.study.selection),
    output:
        pairs="results/pairs.h5",
        targets="results/tables/targets.csv",
    log:
        "work/logs/collect.log",
    priority: 3
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --inventory {input.inventory:q} --pairs {output.pairs:q} "
        "--targets {output.targets:q} --readers {threads} "
        "2> {log:q}"


rule conditions:
    """Flag the runs that shifted midway or overlapped another probe."""
    input:
        pairs="results/pairs.h5",
        inventory="work/inventory.json",
        recipe=recipe("bursts.conditions", **analysis["conditions"]),
    output:
        table=report("results/tables/runs.csv", category="Coverage"),
        summary="work/summary.npz",
    log:
        "work/logs/conditions.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --inventory {input.inventory:q} "
        "--table {output.table:q} --summary {output.summary:q} 2> {log:q}"


rule instances:
    """Bandwidth, EB, EAB and straggler gains of every instance."""
    input:
        summary="work/summary.npz",
        runs="results/tables/runs.csv",
        recipe=recipe("bursts.instances", **analysis["peak"]),
    output:
        table="results/tables/instances.csv",
    log:
        "work/logs/instances.log",
    priority: 3
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --summary {input.summary:q} --runs {input.runs:q} "
        "--table {output.table:q} 2> {log:q}"


rule coverage:
    """Which runs are done, failed or missing."""
    input:
        inventory="work/inventory.json",
        recipe=recipe(
            "bursts.coverage",
            **wiring.study.selection,
            runs=wiring.runs_due,
            days_left_out=wiring.study.days_left_out,
        ),
    output:
        coverage=report("results/tables/coverage.csv", category="Coverage"),
        failures="results/tables/failures.csv",
        left_out="results/tables/left_out.csv",
    log:
        "work/logs/coverage.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --inventory {input.inventory:q} "
        "--coverage {output.coverage:q} --failures {output.failures:q} "
        "--left-out {output.left_out:q} 2> {log:q}"


rule software:
    """What each run and node was measured with."""
    input:
        inventory="work/inventory.json",
        recipe=recipe("bursts.provenance", **wiring.study.selection),
    output:
        document="work/provenance.json",
        table=report("results/tables/provenance.csv", category="Provenance"),
    log:
        "work/logs/software.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --inventory {input.inventory:q} "
        "--document {output.document:q} --table {output.table:q} 2> {log:q}"


rule topology:
    """Keep a copy of the config's topology, and list those that are in force."""
    input:
        after=AFTER_PROBES,
        recipe=recipe(
            "bursts.topology",
            file=analysis["topology"]["file"],
            checksums=wiring.topology_checksums,
        ),
    output:
        topologies="work/topologies.json",
    log:
        "work/logs/topology.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --topologies {output.topologies:q} 2> {log:q}"
