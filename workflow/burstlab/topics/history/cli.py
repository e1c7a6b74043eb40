"""`import observations` and `import tokio`."""

from typing import Annotated

import typer

from burstlab.base.batch import Batch
from burstlab.base.options import Files, FilesOrFolders, Folder, Zone
from burstlab.base.terminal import note
from burstlab.base.units import some_of
from burstlab.bursts.facts import FACTS
from burstlab.ledger.import_lock import import_lock
from burstlab.topics.history.format import NUMBERS, SERIES
from burstlab.topics.history.settings import Year

imports = typer.Typer()


@imports.command("observations")
def import_observations(
    study: Folder,
    files: FilesOrFolders,
    timezone: Zone = None,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="The history was made up, and is labelled so.")
    ] = False,
) -> None:
    """Import a benchmark's history: CSV with a start and a bandwidth for every result."""
    from burstlab.design.command_checks import checked_timezone
    from burstlab.design.study import Study
    from burstlab.ledger.zone import keeping_zone
    from burstlab.topics.history.filing import import_histories
    from burstlab.topics.history.read import read_history
    from burstlab.topics.history.unlike import splitting_columns

    timezone = checked_timezone(timezone)
    with import_lock(study, note), keeping_zone(study, timezone, note):
        analysis = existing.config.analysis if (existing := Study.find(study)) else None
        zone = timezone or (analysis and analysis.timezone) or "UTC"
        batch = Batch("observations", note)
        sources = batch.read(files, lambda path: read_history(path, zone, note))
        added = import_histories(study, sources, timezone, synthetic, file_counts=batch.counts())
    facts = analysis.section(Year).changes.facts if analysis else []
    used = {*SERIES, "status", "ops_per_s", *NUMBERS, *FACTS, *facts}
    is_export = all("export" in source.facts for source in sources)
    if len(added) and not is_export and (unused := [name for name in added if name not in used]):
        note(
            f"kept, but not analysed: {some_of(unused)}; to match shifts to changes in such a "
            "column, list it under `analysis.year.changes.facts`"
        )
        if splitting := splitting_columns(added, unused):
            note(
                f"bandwidth follows {some_of(splitting)}, so one probe seems to hold several "
                "benchmarks; if so, withdraw this import and put those values into `probe`"
            )


@imports.command("tokio")
def import_tokio(study: Folder, files: Files) -> None:
    """Import the summary files of the TOKIO year (Lockwood et al. 2018), or a folder of them."""
    from burstlab.topics.history.filing import import_histories
    from burstlab.topics.history.tokio import read_tokio, summary_files

    with import_lock(study, note):
        batch = Batch("tokio", note)
        sources = batch.read(summary_files(files), lambda path: read_tokio(path, note))
        import_histories(study, sources, preset="tokio-year", file_counts=batch.counts())
