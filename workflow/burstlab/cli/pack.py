"""`pack` and `unpack`."""

import shlex
import signal
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from burstlab.base.options import Folder
from burstlab.base.progress import track_files
from burstlab.base.signals import heeded
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_size


def _clear_up_when_stopped() -> None:
    for number in heeded():
        signal.signal(number, signal.default_int_handler)


def pack(
    study: Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The .tar.gz file to write.")],
    with_names: Annotated[
        bool,
        typer.Option(
            "--with-names",
            help="Keep the real names of people, projects and folders, as for a backup.",
        ),
    ] = False,
) -> None:
    """Put the config and all measurements into one archive, with checksums and provenance.

    People, projects and folders get pseudonyms. Values that may be secret are always masked.
    """
    from burstlab.design.study import Study
    from burstlab.packing import transfer

    _clear_up_when_stopped()
    notes: list[str] = []
    track = partial(track_files, what="Packing", file_of=lambda entry: entry.source)
    record, files = transfer.pack(Study.open(study), file, track, with_names, notes.append)
    for message in notes:
        note(message)
    for number in record.unfinished_jobs:
        note(f"job {number} has not ended, so the copy will lack its runs; pack again once it has")
    for key in record.changed_keys:
        note(f"`{key}` is changed in the packed config, so that it means the same elsewhere")
    kind = "the real names of" if record.real_names else "pseudonyms for"
    hint = "" if with_names else " For a backup, add --with-names."
    packed = f"{counted(files, 'file')} into {file} ({format_size(file.stat().st_size)})"
    out.print(f"Packed {packed}, with {kind} people, projects and folders.{hint}")
    out.print(
        "No pack holds the config's comments, the values of applications' arguments and variables, "
        "or options of launchers and the scheduler that may be secret. To measure again from a "
        "backup, keep config.yaml beside it."
    )


def unpack(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An archive from `burstlab pack`.")],
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The new study's folder.")],
) -> None:
    """Check an archive against its checksums, and make a study of it."""
    from burstlab.base import project
    from burstlab.packing import transfer

    _clear_up_when_stopped()
    record, files = transfer.unpack(file, study, note)
    there = record.versions | {"commit": record.commit}
    here = transfer.versions() | {"commit": project.commit()}
    if differing := [name for name in here if there.get(name) != here[name]]:
        other = ", ".join(f"{name} {there.get(name)} (here {here[name]})" for name in differing)
        note(f"the tables may differ from the original's, which had {other}")
    for number in record.unfinished_jobs:
        note(f"job {number} had not ended when this was packed, so its runs are missing")
    kind = "real names" if record.real_names else "pseudonyms"
    out.print(
        f"Unpacked and checked {counted(files, 'file')} with {kind}, packed on {record.host} at "
        f"{record.packed_at}. Next: burstlab analyse {shlex.quote(str(study))}"
    )
