"""`export pairs` and `export observations`."""

import shlex
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.progress import track_files
from burstlab.base.terminal import note, out
from burstlab.base.units import counted
from burstlab.bursts.export import export_pairs, pair_tables
from burstlab.cli.export_noted import noted_observations
from burstlab.design.command_checks import check_output
from burstlab.design.study import Study
from burstlab.formats.plan import WORKLOAD
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.scan import take_inventory
from burstlab.results.notebook import Notebook
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import is_behind, why_unusable
from burstlab.topics.history.exporting import exported, write_export
from burstlab.topics.history.format import ANALYSED_AS
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.observations import own_observations, with_own
from burstlab.topics.history.settings import Year
from burstlab.topics.history.store import read_kept
from burstlab.topics.notes.systems_named import remark_on_systems
from burstlab.topics.tools.kept import kept_files as kept_of_tools


def export(study: Study, file: Path) -> None:
    check_output(file, [study], "pairs.csv")
    inventory = take_inventory(study.folder)
    for path, reason in inventory.unreadable.items():
        note(f"left out: {path}: {reason}")
    attempts = [attempt for attempt in inventory.attempts if attempt.role != WORKLOAD]
    files = track_files([study.folder / attempt.path for attempt in attempts], "Exporting")
    tables = zip(files, pair_tables(study, attempts), strict=True)
    rows = export_pairs((table for _, table in tables), file)
    out.print(f"Wrote {counted(rows, 'pair')} to {file}")


def _check_analysed(study: Study, inventory: Inventory) -> None:
    analysed = Analysed.load(study.folder)
    reason = why_unusable(analysed, study) if analysed else "there is none"
    if analysed and not reason and is_behind(analysed, study, inventory):
        reason = "the measurements have changed since"
    if reason:
        fix = shlex.join(["burstlab", "analyse", str(study.folder)])
        raise UserError(
            f"the observations of the study's runs and of other tools come from its analysis, and "
            f"{reason}; run `{fix}` first"
        )


def export_observations(study: Study, file: Path) -> None:
    check_output(file, [study], "observations.csv")
    inventory = take_inventory(study.folder)
    remark_on_systems(study, inventory)
    kept = read_kept(study.folder, kept_files(study.folder, study.imports), study.joined_names)
    own = noted = kept.rows[:0]
    if inventory.attempts or inventory.jobs or kept_of_tools(study.folder):
        _check_analysed(study, inventory)
        own = own_observations(study.folder)
        noted = noted_observations(study, inventory, own)
    for path, problem in kept.files.query("problem != ''")[["path", "problem"]].to_numpy():
        note(f"left out: {path}: {problem}")
    if kept.rows.empty and own.empty and noted.empty:
        raise UserError(
            f"{study.folder} has no observations; they come from daily probes, repeated "
            "experiments and `import observations`. `export pairs` writes every burst"
        )
    config, notebook = study.config, Notebook.of(study.notes, study.timezone)
    settings = config.analysis.section(Year).rows
    rows = exported(with_own(kept.rows, own), noted, settings, notebook, config.synthetic)
    write_export(file, rows)
    out.print(f"Wrote {counted(len(rows), 'observation')} to {file}")
    if others := (rows[ANALYSED_AS] != rows["probe"]).sum():
        note(
            f"the analysis leaves out {others:,} of them, or has them as another probe; for its "
            f"figures, group by `system` and `{ANALYSED_AS}`"
        )
