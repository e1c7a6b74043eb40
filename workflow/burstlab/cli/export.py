"""`export pairs`."""

from pathlib import Path

from burstlab.base.terminal import note, out, progress_bar
from burstlab.base.units import counted
from burstlab.bursts.export import export_pairs, pair_tables
from burstlab.design.command_checks import check_output
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory


def export(study: Study, file: Path) -> None:
    check_output(file, [study], "pairs.csv")
    inventory = take_inventory(study.folder)
    for path, reason in inventory.unreadable.items():
        note(f"left out: {path}: {reason}")
    tables = pair_tables(study, inventory.attempts)
    with progress_bar() as bar:
        tracked = bar.track(tables, len(inventory.attempts), description="Exporting")
        rows = export_pairs(tracked, file)
    out.print(f"Wrote {counted(rows, 'pair')} to {file}")
