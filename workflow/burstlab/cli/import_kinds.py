"""The kinds of `import`. Each loads what it needs when it runs."""

from pathlib import Path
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
    from burstlab.topics.history import commands as command

    with import_lock(study, note):
        command.import_observations(study, files, timezone, synthetic)


@imports.command("tokio")
def import_tokio(study: Folder, files: Files) -> None:
    """Import the summary files of the TOKIO year (Lockwood et al. 2018), or a folder of them."""
    from burstlab.topics.history import commands as command

    with import_lock(study, note):
        command.import_tokio(study, files)


Anonymise = Annotated[
    bool,
    typer.Option(
        "--anonymise",
        help="Keep users, programs and paths out of the study, from its first import.",
    ),
]


@imports.command("darshan")
def import_darshan(
    study: Folder,
    logs: Annotated[list[Path], typer.Argument(metavar="FILE_OR_FOLDER...")],
    anonymise: Anonymise = False,
    application: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Also file each log's writes as an instance, for probes to predict.",
        ),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(min=1, help="That application's nodes, if sacct does not say.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(min=1, max=256, help="Readers; by default one a core, up to 8.")
    ] = None,
) -> None:
    """Import Darshan logs. Only new ones are read, and damaged ones are named and skipped."""
    from burstlab.topics.darshan import commands as command

    with import_lock(study, note):
        command.import_darshan(study, logs, anonymise, application, nodes, processes)


@imports.command("sacct")
def import_sacct(study: Folder, files: Files, anonymise: Anonymise = False) -> None:
    """Import sacct's output, for the projects, nodes and coverage of Darshan logs."""
    from burstlab.topics.darshan import commands as command

    with import_lock(study, note):
        command.import_sacct(study, files, anonymise)


@imports.command("projects")
def import_projects(study: Folder, files: Files, anonymise: Anonymise = False) -> None:
    """Import a table that gives the project of each job, user or executable in Darshan logs."""
    from burstlab.topics.darshan import commands as command

    with import_lock(study, note):
        command.import_projects(study, files, anonymise)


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


@imports.command("iostat")
def import_iostat(
    study: Folder,
    files: Files,
    timezone: Zone = None,
    date_order: Annotated[
        str | None, typer.Option(help="mdy, dmy or ymd, for dates such as 03/04/26.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(help="The server's name, in place of the one in the files.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="When iostat was started, for files without times.")
    ] = None,
    interval: Annotated[
        str | None, typer.Option(help="iostat's interval, for files that do not show it.")
    ] = None,
    keep_first: Annotated[
        bool, typer.Option("--keep-first", help="The files were recorded with `iostat -y`.")
    ] = False,
) -> None:
    """Import the servers' device activity: iostat's text or JSON."""
    from burstlab.topics.iostat import commands as command

    with import_lock(study, note):
        command.import_iostat(
            study, files, timezone, date_order, server, start, interval, keep_first
        )
