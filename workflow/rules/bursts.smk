from burstlab.ledger.packed import runs_due

# Each of these waits for every receipt, so that no analysis competes with a probe.


rule collect:
    """Join the campaign's run files."""
    input:
        receipts=wiring.receipts,
        inventory="work/inventory.json",
        recipe=recipe("collect", **wiring.selection),
    output:
        pairs="results/pairs.h5",
        targets="results/tables/targets.csv",
    log:
        "work/logs/collect.log",
    priority: 3
    shell:
        "{STEP} collect {input.recipe:q} 2> {log:q}"


rule coverage:
    """Which runs are done, failed or missing."""
    input:
        receipts=wiring.receipts,
        inventory="work/inventory.json",
        recipe=recipe(
            "coverage",
            **wiring.selection,
            runs=runs_due(wiring.study, measuring=bool(wiring.receipts)),
        ),
    output:
        coverage=report("results/tables/coverage.csv", category="Coverage"),
        failures="results/tables/failures.csv",
        left_out="results/tables/left_out.csv",
    log:
        "work/logs/coverage.log",
    shell:
        "{STEP} coverage {input.recipe:q} 2> {log:q}"


rule provenance:
    """What each run and node was measured with."""
    input:
        receipts=wiring.receipts,
        inventory="work/inventory.json",
        recipe=recipe("provenance", **wiring.selection),
    output:
        document="results/provenance.json",
        table=report("results/tables/provenance.csv", category="Provenance"),
    log:
        "work/logs/provenance.log",
    shell:
        "{STEP} provenance {input.recipe:q} 2> {log:q}"
