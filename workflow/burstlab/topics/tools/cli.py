"""`import io500`, `mdtest`, `fio`, `elbencho` and `reframe`."""

from collections.abc import Callable

import typer

from burstlab.base.errors import UserError
from burstlab.base.options import FilesOrFolders, Folder, System, Zone
from burstlab.base.terminal import note, out
from burstlab.ledger.import_lock import import_lock

imports = typer.Typer()
_ABOUT = {
    "io500": "Import IO500's result folders, or what it printed.",
    "mdtest": "Import mdtest's output.",
    "fio": "Import fio's JSON output.",
    "elbencho": "Import elbencho's CSV results.",
    "reframe": "Import the I/O tests in ReFrame's perflogs.",
}


def _command(tool: str) -> Callable[..., None]:
    def import_tool(
        study: Folder, files: FilesOrFolders, timezone: Zone = None, system: System = None
    ) -> None:
        from burstlab.base.textfiles.text import check_names
        from burstlab.design.command_checks import checked_timezone
        from burstlab.ledger.zone import keeping_zone
        from burstlab.topics.tools.importing import import_results

        timezone = checked_timezone(timezone)
        if system is not None and not (system.strip() and system.isprintable()):
            raise UserError("--system needs a name of printable characters")
        check_names("--system", [system or ""])
        with import_lock(study, note), keeping_zone(study, timezone, note):
            closing_line = import_results(tool, study, files, note, timezone, system)
        out.print(f"{closing_line}\nNext: burstlab analyse {study}")

    return import_tool


for name, about in _ABOUT.items():
    imports.command(name, help=about)(_command(name))
