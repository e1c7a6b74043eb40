"""The kinds of `import`. Each loads what it needs when it runs."""

from typing import Annotated

import typer

from burstlab.base.options import Campaign, Files, Folder, SiteZone, System, Zone
from burstlab.base.terminal import note
from burstlab.ledger.import_lock import import_lock

imports = typer.Typer(no_args_is_help=True, help="Add other tools' files to a study, new or not.")


@imports.command("pairs")
def import_pairs(
    study: Folder, files: Files, campaign: Campaign = None, timezone: Zone = None
) -> None:
    """Import pair tables: CSV with one row for every burst, as `export pairs` writes."""
    from burstlab.cli import imports as command

    with import_lock(study, note):
        command.import_pairs(study, files, campaign, timezone)


@imports.command("ior")
def import_ior(
    study: Folder,
    files: Files,
    experiment: Annotated[str, typer.Option(help="The name to file the runs under.")] = "ior",
    campaign: Campaign = None,
    timezone: Zone = None,
) -> None:
    """Import IOR's text, JSON, CSV and per-rank CSV output."""
    from burstlab.cli import imports as command

    with import_lock(study, note):
        command.import_ior(study, files, experiment, campaign, timezone)


@imports.command("topology")
def import_topology(study: Folder, files: Files) -> None:
    """Import where the nodes are: from Slurm, xtdb2proc, or a table of coordinates and routers."""
    from burstlab.cli import imports as command

    with import_lock(study, note):
        command.import_topology(study, files)


@imports.command("telemetry")
def import_telemetry(
    study: Folder,
    files: Files,
    filesystem: Annotated[
        str | None,
        typer.Option(help="Of several in a file, the study's: its name there, or its mount point."),
    ] = None,
    time: Annotated[str | None, typer.Option(help="When a capture with no time was taken.")] = None,
    timezone: SiteZone = None,
    system: System = None,
) -> None:
    """Import a site's monitoring: LMT, mmperfmon, Lustre's stats, lfs df, lctl dl -t or CSV."""
    from burstlab.cli import telemetry as command
    from burstlab.telemetry.importing import Options

    with import_lock(study, note):
        command.import_telemetry(study, files, Options(timezone, time, filesystem, system))
