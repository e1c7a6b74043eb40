# What a site's jobs do with its storage (Carns et al. 2011).


rule darshan_jobs:
    """Every log's measures, their sums by size and project, and each OST's speed."""
    input:
        after=AFTER_PROBES,
        kept=wiring.kept["darshan"],
        recipe=recipe(
            "darshan.job_tables",
            practical_size=analysis["practical_size"],
            darshan={key: value for key, value in analysis["darshan"].items() if key != "harms"},
        ),
    output:
        tables=[
            *expand(
                "results/tables/{table}.csv",
                table=[
                    "jobs",
                    "job_sizes",
                    "similar_jobs",
                    "access_sizes",
                    "overwrites",
                    "programs",
                    "job_targets",
                    "job_files",
                ],
            ),
            report("results/tables/projects.csv", category="Answers"),
            report("results/tables/job_coverage.csv", category="Coverage"),
        ],
        finding="work/findings/job_targets.json",
    log:
        "work/logs/darshan_jobs.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --kept {input.kept:q} --tables {output.tables:q} "
        "--finding {output.finding:q} 2> {log:q}"


rule darshan_estimates:
    """Each log's bandwidth against what the same job timed itself."""
    input:
        jobs="results/tables/jobs.csv",
        instances="results/tables/instances.csv",
        recipe=recipe("darshan.estimates"),
    output:
        table="results/tables/job_estimates.csv",
    log:
        "work/logs/darshan_estimates.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --jobs {input.jobs:q} --instances {input.instances:q} "
        "--table {output.table:q} 2> {log:q}"


rule darshan_harms:
    """The harms that the jobs meet, costed from the probes, and whom to call about them."""
    input:
        kept=wiring.kept["darshan"],
        instances="results/tables/instances.csv",
        provenance="work/provenance.json",
        recipe=recipe(
            "darshan.harms",
            system=wiring.study.config.filesystem.system,
            path=wiring.study.config.filesystem.path,
            practical_size=analysis["practical_size"],
            darshan=analysis["darshan"],
        ),
    output:
        tables=[
            report("results/tables/call_list.csv", category="Answers"),
            report("results/tables/harms.csv", category="Answers"),
            "results/tables/job_harms.csv",
            "results/tables/job_mounts.csv",
        ],
        finding="work/findings/job_harms.json",
    log:
        "work/logs/darshan_harms.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --kept {input.kept:q} --instances {input.instances:q} "
        "--provenance {input.provenance:q} --tables {output.tables:q} "
        "--finding {output.finding:q} 2> {log:q}"
