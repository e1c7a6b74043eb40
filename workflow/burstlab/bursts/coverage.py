"""Tabulate which runs are done, and what the analysis leaves out."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from burstlab.formats import runfile
from burstlab.formats.plan import RunKey
from burstlab.ledger.coverage import failed_bursts, left_out, run_states
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.job_secrets import masked_run
from burstlab.results.tables import write_table


def _masked(attempt: Attempt) -> Attempt:
    """An older run's message may quote its command."""
    if not attempt.stopped_because:
        return attempt
    header = masked_run(runfile.read(Path(attempt.path), columns={})).header
    return replace(attempt, stopped_because=header.stopped_because)


def run(campaign: str, designs: dict[str, str], imports: str, runs: dict[str, list[int]]) -> None:
    inventory = Inventory.load(Path.cwd())
    inventory = replace(inventory, attempts=list(map(_masked, inventory.attempts)))
    wanted = [
        RunKey(campaign, experiment, design, run)
        for experiment, design in designs.items()
        for run in runs[experiment]
    ]
    wanted = inventory.with_imports(wanted, campaign, imports)
    rows = [{**vars(it.key), **vars(it)} for it in run_states(inventory, wanted)]
    columns = ["experiment", "run", "state", "reason", "log", "campaign", "design"]
    write_table("coverage", pd.DataFrame(rows, columns=columns))
    failures = failed_bursts(inventory, wanted)
    write_table("failures", pd.DataFrame(failures, columns=["where", "bursts"]))
    unused = left_out(inventory, wanted)
    write_table("left_out", pd.DataFrame(unused.items(), columns=["path", "reason"]))
