# From the probes to applications (Xie et al. 2020, sections 2.1 and 6).


rule kernels:
    """The kernels' processes against each other."""
    input:
        pairs="results/pairs.h5",
        instances="results/tables/instances.csv",
        recipe=recipe("kernels"),
    output:
        relative="results/tables/xgc_relative.csv",
        sharing="results/tables/hacc_sharing.csv",
    log:
        "work/logs/kernels.log",
    shell:
        "{STEP} kernels {input.recipe:q} 2> {log:q}"


rule applications:
    """Whether kernels and applications behave as the probes predict."""
    input:
        instances="results/tables/instances.csv",
        locality="results/tables/locality.csv",
        own_locality="results/tables/application_locality.csv",
        provenance="results/provenance.json",
        recipe=recipe("applications", practical_size=analysis["practical_size"]),
    output:
        table=report("results/tables/applications.csv", category="Answers"),
        behaviours=report("results/tables/behaviours.csv", category="Answers"),
        finding="work/findings/applications.json",
    log:
        "work/logs/applications.log",
    shell:
        "{STEP} applications {input.recipe:q} 2> {log:q}"


rule advice:
    """The layout to use, and what its output costs an application."""
    input:
        instances="results/tables/instances.csv",
        recipe=recipe("advice", practical_size=analysis["practical_size"], **analysis["advice"]),
    output:
        advice=report("results/tables/advice.csv", category="Answers"),
        model=report("results/tables/burst_model.csv", category="Answers"),
        times="results/tables/layout_times.csv",
        creation="results/tables/creation_times.csv",
    log:
        "work/logs/advice.log",
    shell:
        "{STEP} advice {input.recipe:q} 2> {log:q}"
