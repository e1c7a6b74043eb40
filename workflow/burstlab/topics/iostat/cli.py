"""`import iostat`."""

from typing import Annotated

import typer

from burstlab.base.errors import UserError
from burstlab.base.options import Files, Folder, Zone
from burstlab.base.terminal import note, out
from burstlab.base.units import DAY_S, parse_duration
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
    sysstat: Annotated[
        str | None, typer.Option(metavar="VERSION", help="For JSON that does not show its unit.")
    ] = None,
) -> None:
    """Import the servers' device activity: iostat's text or JSON."""
    from burstlab.base.textfiles.text import check_names
    from burstlab.design.command_checks import checked_timezone, existing_real_study, parsed_option
    from burstlab.telemetry.clock import parse_moment
    from burstlab.topics.iostat.importing import Options, import_recordings
    from burstlab.topics.iostat.json_units import has_sectors
    from burstlab.topics.iostat.stamps import ORDERS

    timezone, interval_s = checked_timezone(timezone), None
    if date_order and date_order not in ORDERS:
        raise UserError(f"--date-order is one of {', '.join(ORDERS)}, not {date_order!r}")
    if server is not None and not (server.strip() and server.isprintable()):
        raise UserError("--server needs a name of printable characters")
    check_names("--server", [server or ""])
    if interval is not None:  # A bare number is in seconds, as it is for iostat.
        text = f"{interval}s" if interval.isdigit() else interval
        if not 1 <= (interval_s := parsed_option("interval", text, parse_duration)) <= 7 * DAY_S:
            raise UserError(f"--interval is from 1s to 7d, not {interval}")
    sectors = None if sysstat is None else parsed_option("sysstat", sysstat, has_sectors)
    with import_lock(study, note):
        existing = existing_real_study(study)
        zone = timezone or (existing.config.analysis.timezone if existing else None)
        began = None if start is None else parse_moment("--start", start, zone or "UTC")
        options = Options(zone, date_order, server, began, interval_s, keep_first, sectors)
        import_recordings(study, files, options, timezone)
    out.print(f"Next: burstlab analyse {study}")
