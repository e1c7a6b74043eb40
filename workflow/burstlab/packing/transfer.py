"""Packing and unpacking. Each makes its result appear whole or not at all, and replaces nothing."""

import json
import os
import platform
import shutil
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from burstlab import __version__
from burstlab.base import project
from burstlab.base.errors import Say, UserError
from burstlab.base.publish import draft_beside, sync_folder
from burstlab.base.units import MIB, format_time, some_of
from burstlab.design.study import Study
from burstlab.ledger import packed
from burstlab.ledger.packed import Packed
from burstlab.packing import archive
from burstlab.packing.archive import Entry, Refused
from burstlab.packing.config_text import CUSTOM_KEYS, switch_off
from burstlab.packing.kept import snapshot
from burstlab.packing.outgoing import Outgoing
from burstlab.packing.portable import CONFIG, ORIGIN, portable_config
from burstlab.results.pseudonyms import Names

_LIBRARIES = ("numpy", "pandas", "ruptures", "scipy")


def versions() -> dict[str, str]:
    own = {"burstlab": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _draft_for(path: Path) -> Path:
    """On the same file system, without making folders that a failure would leave behind."""
    there = next(folder for folder in path.absolute().parents if folder.exists())
    if not (there.is_dir() and os.access(there, os.W_OK | os.X_OK)):
        raise UserError(f"{there} is not a folder that you may write to; name another place")
    return draft_beside(there / "burstlab")


def _refuse_taken(file: Path) -> None:
    if os.path.lexists(file):
        raise UserError(f"{file} exists already; name a new file, such as study.tar.gz")


def pack(
    study: Study,
    file: Path,
    track: Callable[[Sequence[Entry]], Iterable[Entry]] = iter,
    with_names: bool = False,
    say: Say = lambda message: None,
) -> tuple[Packed, int]:
    """Write the archive, and return its record and the number of files."""
    _refuse_taken(file)
    if file.resolve().is_relative_to(study.measurements.resolve()):
        raise UserError(f"{file} would be part of what is packed; name another place")
    draft = _draft_for(file)
    names = None if with_names else Names.of_study(study.folder)
    config, changed_keys = portable_config(study, names, say)
    kept, outgoing = snapshot(study.folder), Outgoing(study, names)
    folder = os.fsencode(study.folder).decode(errors="replace")
    earlier = Packed.load(study.folder)
    record = Packed(
        format_version=packed.FORMAT_VERSION,
        packed_at=format_time(time.time()),
        day=earlier.day if earlier and earlier.last_job == kept.last_job else study.today,
        host=socket.gethostname(),
        folder=names.path(folder) if names else folder,
        commit=project.commit(),
        versions=versions(),
        last_job=kept.last_job,
        unfinished_jobs=kept.unfinished_jobs,
        changed_keys=changed_keys,
        real_names=with_names and (not earlier or earlier.real_names),
    )
    about = Entry(packed.NAME, record.model_dump_json(indent=1).encode() + b"\n")
    try:
        entries = [about, *config, *filter(None, map(outgoing.entry, kept.entries))]
        files = archive.write(draft, "study" if names else study.folder.name, track(entries))
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(draft, file)
        except OSError:  # Either the name is taken by now, or the file system has no hard links.
            _refuse_taken(file)
            draft.rename(file)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(file.parent)
    if outgoing.damaged:
        say(f"left out, since what is damaged cannot be masked: {some_of(outgoing.damaged)}")
    if outgoing.unknown:
        unknown = some_of(outgoing.unknown)
        say(f"left out, since they may hold names and no analysis reads them: {unknown}")
    return record, files


def _belongs(name: str) -> bool:
    """Allow nothing else, since Snakemake would obey a profile in the study's folder."""
    return name in (CONFIG, packed.NAME) or name.startswith(("measurements/", f"{ORIGIN}/"))


def _record_in(folder: Path) -> Packed:
    try:
        with (folder / packed.NAME).open("rb") as file:
            document = json.loads(file.read(MIB))
        if document["format_version"] > packed.FORMAT_VERSION:
            raise Refused("a newer burstlab packed it, so upgrade this one")
        (folder / CONFIG).stat()
        return Packed.model_validate(document)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise Refused(f"it lacks {CONFIG} or a readable {packed.NAME}") from None


def unpack(file: Path, folder: Path, say: Say = lambda message: None) -> tuple[Packed, int]:
    """Make a study of an archive, and return its record and the number of files."""
    if not file.exists() or file.is_dir():
        raise UserError(f"there is no file {file}; name an archive from `burstlab pack` first")
    if os.path.lexists(folder):
        raise UserError(f"{folder} exists already; name a new folder")
    draft = _draft_for(folder)
    try:
        draft.mkdir()
        files = archive.extract(file, draft, _belongs)
        record = _record_in(draft)
        try:
            switched_off = switch_off(draft / CONFIG)
        except UserError as error:
            raise Refused(str(error).replace(f"{draft}/", "its ")) from None
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)  # This fails if anything has been put there meanwhile.
    except Refused as error:
        raise UserError(f"{file} was not unpacked: {error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    sync_folder(folder.parent)
    for key in switched_off:
        if key in CUSTOM_KEYS:
            say(
                f"`{key}` is switched off, since its files are someone else's code; to switch it "
                f"on, read them, and remove the `# ` before it at the end of {folder / CONFIG}"
            )
        else:
            say(
                f"`filesystem.{key}` is switched off, since it is someone else's command; to "
                f"switch it on, see the end of {folder / CONFIG}"
            )
    return record, files
