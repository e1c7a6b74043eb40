"""`import iostat`."""

from collections.abc import Sequence
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out, progress_bar
from burstlab.base.textfiles.text import check_names
from burstlab.base.units import DAY_S, counted, format_size, format_time, parse_duration, some_of
from burstlab.design.command_checks import checked_timezone, existing_real_study, parsed_option
from burstlab.design.creation import create_bare
from burstlab.ledger.zone import keeping_zone
from burstlab.telemetry.clock import parse_moment
from burstlab.topics.iostat import importing
from burstlab.topics.iostat.choice import choose
from burstlab.topics.iostat.settings import Devices
from burstlab.topics.iostat.stamps import ORDERS

_OPENINGS = {
    importing.NEW: "Imported",
    importing.GROWN: "Imported, in place of its shorter copy,",
    importing.CORRECTED: "Imported, in place of its earlier reading,",
}


def _interval_s(text: str | None) -> float | None:
    """A bare number is in seconds, as it is for iostat."""
    if text is None:
        return None
    seconds = parsed_option("interval", f"{text}s" if text.isdigit() else text, parse_duration)
    if not 1 <= seconds <= 7 * DAY_S:
        raise UserError(f"--interval is from 1s to 7d, not {text}")
    return seconds


def _summary(found: importing.Found, outcome: str, settings: Devices) -> str:
    samples = found.samples
    if outcome == importing.KNOWN:
        return f"Already there: {found.path}"
    choice = choose(samples.server, samples.devices, settings.include, settings.exclude)
    columns = [samples.devices.index(it) for it in choice.counted]
    read, written = map(format_size, samples.moved[:, columns].sum(axis=(0, 1)))
    others = f" (not counted: {some_of(list(choice.reasons), 4)})" * bool(choice.reasons)
    return (
        f"{_OPENINGS[outcome]} {found.path}: {counted(len(samples.start), 'report')} of "
        f"{samples.server}, {format_time(samples.start.min())} to "
        f"{format_time(samples.end.max())}; {read} read and {written} written on "
        f"{some_of(choice.counted, 4) or 'no device'}{others}"
    )


def import_iostat(
    folder: Path,
    files: Sequence[Path],
    timezone: str | None,
    date_order: str | None,
    server: str | None,
    start: str | None,
    interval: str | None,
    keep_first: bool,
) -> None:
    timezone = checked_timezone(timezone)
    if date_order and date_order not in ORDERS:
        raise UserError(f"--date-order is one of {', '.join(ORDERS)}, not {date_order!r}")
    if server is not None and not (server.strip() and server.isprintable()):
        raise UserError("--server needs a name of printable characters")
    check_names("--server", [server or ""])
    study = existing_real_study(folder)
    zone = timezone or (study.config.analysis.timezone if study else None)
    began = None if start is None else parse_moment("--start", start, zone or "UTC")
    options = importing.Options(zone, date_order, server, began, _interval_s(interval), keep_first)
    with progress_bar() as bar:
        paths = bar.track(files, description="Reading")
        every = [found for path in paths for found in importing.read_iostat(path, options, note)]
    with keeping_zone(folder, timezone, note):
        study = study or create_bare(folder, timezone=timezone)
        for found in every:
            outcome = importing.file_recording(study.folder, found)
            out.print(_summary(found, outcome, study.config.analysis.section(Devices)))
    if any(found.assumed_utc for found in every):
        note("times that name no zone were taken for UTC; to correct that, repeat with --timezone")
    out.print(f"Next: burstlab analyse {folder}")
