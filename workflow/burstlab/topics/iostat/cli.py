"""`import iostat`."""

from typing import Annotated

import typer

from burstlab.base.options import Files, Folder, Zone
from burstlab.base.terminal import note
from burstlab.ledger.import_lock import import_lock

imports = typer.Typer()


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
    from burstlab.topics.iostat import commands

    with import_lock(study, note):
        commands.import_iostat(
            study, files, timezone, date_order, server, start, interval, keep_first
        )
