"""`import observations` and `import tokio`."""

from typing import Annotated

import typer

from burstlab.base.options import Files, Folder, Zone
from burstlab.base.terminal import note
from burstlab.ledger.import_lock import import_lock

imports = typer.Typer()


@imports.command("observations")
def import_observations(
    study: Folder,
    files: Files,
    timezone: Zone = None,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="The history was made up, and is labelled so.")
    ] = False,
) -> None:
    """Import a benchmark's history: CSV with a start and a bandwidth for every result."""
    from burstlab.topics.history import commands

    with import_lock(study, note):
        commands.import_observations(study, files, timezone, synthetic)


@imports.command("tokio")
def import_tokio(study: Folder, files: Files) -> None:
    """Import the summary files of the TOKIO year (Lockwood et al. 2018), or a folder of them."""
    from burstlab.topics.history import commands

    with import_lock(study, note):
        commands.import_tokio(study, files)
