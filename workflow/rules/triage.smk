# What is slow now.

from burstlab.telemetry.kept import load_files


rule triage:
    """What the latest triage found."""
    input:
        after=AFTER_PROBES,
        kept=wiring.kept["triage"],
        telemetry=load_files(wiring.study.folder),
        recipe=recipe(
            "triage.tables", renamed=wiring.study.joined_names, without=wiring.study.spans_left_out
        ),
    output:
        triages="results/tables/triages.csv",
        parts="results/tables/triage_parts.csv",
        suspects=report("results/tables/triage_suspects.csv", category="Answers"),
        finding="work/findings/slow_now.json",
    log:
        "work/logs/triage.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_mb,
    params:
        step=STEP,
    shell:
        "{params.step} {input.recipe:q} --kept {input.kept:q} --triages {output.triages:q} "
        "--parts {output.parts:q} --suspects {output.suspects:q} --finding {output.finding:q} "
        "2> {log:q}"


if "variation" not in wiring.topics:

    rule suspects_of_triage:
        """The suspects of a study that has no other measurements."""
        input:
            triage="results/tables/triage_suspects.csv",
            recipe=recipe("triage.only_suspects"),
        output:
            suspects=report("results/tables/suspects.csv", category="Answers"),
        log:
            "work/logs/suspects_of_triage.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=memory_mb,
        params:
            step=STEP,
        shell:
            "{params.step} {input.recipe:q} --triage {input.triage:q} "
            "--suspects {output.suspects:q} 2> {log:q}"
