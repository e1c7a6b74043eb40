# From the probes to applications (Xie et al. 2020, sections 2.1 and 6).


rule kernels:
    """The kernels' processes against each other."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("applications.kernels"),
    output:
        relative="results/tables/xgc_relative.csv",
        sharing="results/tables/hacc_sharing.csv",
    log:
        "work/logs/kernels.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --pairs {input.pairs:q} --instances {input.instances:q} "
        "--relative {output.relative:q} --sharing {output.sharing:q} 2> {log:q}"


rule applications:
    """Whether kernels and applications behave as the probes predict."""
    input:
        instances="results/tables/instances.csv",
        locality="results/tables/locality.csv",
        application_locality="results/tables/application_locality.csv",
        provenance="work/provenance.json",
        recipe=recipe("applications.verification", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/applications.csv", category="Answers"),
        behaviours=report("results/tables/behaviours.csv", category="Answers"),
        finding="work/findings/applications.json",
    log:
        "work/logs/applications.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} "
        "--locality {input.locality:q} --application-locality {input.application_locality:q} "
        "--provenance {input.provenance:q} --table {output.table:q} "
        "--behaviours {output.behaviours:q} --finding {output.finding:q} 2> {log:q}"


rule advice:
    """The layout to use, and what its output costs an application."""
    input:
        instances="results/tables/instances.csv",
        provenance="results/tables/provenance.csv",
        recipe=recipe(
            "applications.advice_tables",
            pools=wiring.study.config.filesystem.pools,
            max_stripes=wiring.study.config.filesystem.max_stripes,
            practical_size=analysis["practical_size"],
            **analysis["advice"],
        ),
    output:
        advice=report("results/tables/advice.csv", category="Answers"),
        model=report("results/tables/burst_model.csv", category="Answers"),
        times="results/tables/layout_times.csv",
        creation="results/tables/creation_times.csv",
    log:
        "work/logs/advice.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --instances {input.instances:q} "
        "--advice {output.advice:q} --model {output.model:q} --times {output.times:q} "
        "--creation {output.creation:q} --provenance {input.provenance:q} 2> {log:q}"
