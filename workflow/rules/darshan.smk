# Only a study with Darshan logs asks for any of these.


rule darshan_jobs:
    """Every log's measures, their sums by size and project, and each OST's speed."""
    input:
        receipts=wiring.receipts,
        kept=wiring.stages["darshan"],
        recipe=recipe(
            "darshan_jobs",
            files=wiring.stages["darshan"],
            practical_size=analysis["practical_size"],
            **{key: value for key, value in analysis["darshan"].items() if key != "harms"},
        ),
    output:
        jobs="results/tables/jobs.csv",
        sizes="results/tables/job_sizes.csv",
        projects=report("results/tables/projects.csv", category="Answers"),
        coverage=report("results/tables/job_coverage.csv", category="Coverage"),
        similar="results/tables/similar_jobs.csv",
        accesses="results/tables/access_sizes.csv",
        targets="results/tables/job_targets.csv",
        files="results/tables/job_files.csv",
        finding="work/findings/job_targets.json",
    log:
        "work/logs/darshan_jobs.log",
    shell:
        "{STEP} darshan_jobs {input.recipe:q} 2> {log:q}"


rule darshan_harms:
    """The harms that the jobs meet, costed from the probes."""
    input:
        kept=wiring.stages["darshan"],
        instances="results/tables/instances.csv",
        recipe=recipe(
            "darshan_harms",
            files=wiring.stages["darshan"],
            path=wiring.study.config.filesystem.path,
            practical_size=analysis["practical_size"],
            **analysis["darshan"],
        ),
    output:
        harms=report("results/tables/harms.csv", category="Answers"),
        met="results/tables/job_harms.csv",
        finding="work/findings/job_harms.json",
    log:
        "work/logs/darshan_harms.log",
    shell:
        "{STEP} darshan_harms {input.recipe:q} 2> {log:q}"
