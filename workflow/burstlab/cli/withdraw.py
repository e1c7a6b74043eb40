"""`imports`, `withdraw` and `restore`. Each loads what it needs when it runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from burstlab.base.errors import UserError
from burstlab.base.options import Folder
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_time, some_of, to_the_minute
from burstlab.ledger import withdrawals
from burstlab.ledger.import_lock import import_lock
from burstlab.ledger.receipts import Import, list_imports

if TYPE_CHECKING:
    from burstlab.cli.import_contents import Contents

app = typer.Typer()

Chosen = Annotated[
    list[str],
    typer.Argument(
        metavar="IMPORT...",
        help="As `burstlab imports` lists it, or an imported file's or study's name.",
    ),
]
Reader = Callable[[str], "Contents"]
_MOST_REASON_CHARACTERS = 500
_KEPT_WHOLE = {"census", "iostat", "projects", "sacct", "topology"}
"""Of the other kinds, an import keeps only what no earlier one has."""


def _reader(study: Path) -> Reader:
    from burstlab.cli.import_contents import contents_of
    from burstlab.design.study import Study

    Study.open(study)
    return cache(partial(contents_of, study))


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)


def _kind(own: Import, parts: list["Contents"]) -> str:
    from burstlab.cli.import_contents import kind_in_words

    return "study" if own.study else kind_in_words(parts)


def _holds(own: Import, parts: list["Contents"]) -> str:
    from burstlab.cli.import_contents import amount_in_words, in_words

    return _printable(
        f"{amount_in_words(parts)} from {own.study}" if own.study else in_words(parts)
    )


@app.command("imports")
def show_imports(study: Folder) -> None:
    """List what was imported, and what of it is withdrawn."""
    read, withdrawn = _reader(study), withdrawals.withdrawn(study)
    rows = [("Import", "When (UTC)", "Kind", "State", "Holds")]
    for own in list_imports(study):
        parts, gone = list(map(read, own.files)), sum(file in withdrawn for file in own.files)
        state = "withdrawn" if gone == len(parts) else "partly withdrawn" if gone else "in use"
        when = to_the_minute(format_time(own.time))
        rows.append((own.name, when, _kind(own, parts), state, _holds(own, parts)))
    if len(rows) == 1:
        return out.print(f"Nothing has been imported into {study}.")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    out.print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _chosen(
    words: Sequence[str], imports: list[Import], read: Reader, wanted: Callable[[str], bool]
) -> list[Import]:
    """Return the `wanted` files of the imports that are named, or that came from named files."""
    known = {own.name for own in imports}
    names, used, chosen = {Path(word).name for word in words if word not in known}, set[str](), []
    for own in imports:
        files = [file for file in own.files if names and names & {*read(file).sources}]
        used.update(name for file in files for name in read(file).sources)
        files = list(filter(wanted, files))
        others = sorted({name for file in files for name in read(file).sources} - names)
        used.add(own.study)
        if own.name in words or own.study in names - {""}:
            chosen.append(own)
        elif others:
            raise UserError(
                f"import {own.name} keeps that file together with {some_of(others, 3)}; name the "
                "whole import, and import the others again if they are to stay"
            )
        elif files:
            chosen.append(replace(own, files=files))
    if unknown := sorted(names - used):
        raise UserError(f"the study has no import of {some_of(unknown)}; see `burstlab imports`")
    return _only(chosen, wanted)


def _record(study: Path, own: Import, read: Reader, withdraws: bool, reason: str = "") -> None:
    from burstlab.cli.import_contents import amount_in_words, in_words

    parts = list(map(read, own.files))
    kind = _kind(own, parts)
    # The report shows this, and a Darshan log's name has its user's in it.
    what = amount_in_words(parts) if "darshan" in kind or own.study else in_words(parts)
    withdrawals.record(
        study, withdrawals.Change(withdraws, own.files, own.name, kind, what, reason)
    )
    verb = "Withdrew" if withdraws else "Put back"
    out.print(f"{verb} {_holds(own, parts)} (import {own.name}, {kind}).")


def _only(imports: list[Import], wanted: Callable[[str], bool]) -> list[Import]:
    parts = (replace(own, files=list(filter(wanted, own.files))) for own in imports)
    return [own for own in parts if own.files]


@app.command()
def withdraw(
    study: Folder,
    chosen: Chosen,
    reason: Annotated[str, typer.Option(help="Why, for the report.")] = "",
) -> None:
    """Leave imports out of every analysis from now on. Nothing is deleted."""
    if len(reason) > _MOST_REASON_CHARACTERS or not reason.isprintable():
        raise UserError(f"--reason is one line of up to {_MOST_REASON_CHARACTERS} characters")
    read = _reader(study)
    with import_lock(study, note):
        imports, before = list_imports(study), withdrawals.withdrawn(study)
        parts = _chosen(chosen, imports, read, lambda file: file not in before)
        if not parts:
            return out.print("That is withdrawn already.")
        for own in parts:
            _record(study, own, read, True, reason)
        after = withdrawals.withdrawn(study)
    since = {read(file).kind: own.time for own in reversed(parts) for file in own.files}
    later = [
        own.name
        for own in _only(imports, lambda file: file not in after)
        if any(
            own.time > since.get(kind, own.time)
            for kind in {read(file).kind for file in (own.files if own.study else own.files[:1])}
            if own.study or kind not in _KEPT_WHOLE
        )
    ]
    if later:
        note(
            f"{counted(len(later), 'later import')} ({some_of(later)}) kept only what was new; "
            "if any repeated some of this, import its files again"
        )
    out.print(f"Next: burstlab analyse {study}")


@app.command()
def restore(study: Folder, chosen: Chosen) -> None:
    """Put withdrawn imports back into the analysis."""
    read = _reader(study)
    with import_lock(study, note):
        imports, withdrawn = list_imports(study), withdrawals.withdrawn(study)
        parts = _chosen(chosen, imports, read, withdrawn.__contains__)
        if not parts:
            return out.print("None of that is withdrawn.")
        # What came in while an import was withdrawn was never checked against it.
        rivals = [*_only(imports, lambda file: file not in withdrawn), *parts]
        for own in parts:
            since = min(withdrawn[file].time for file in own.files)
            marks = {mark for file in own.files for mark in read(file).marks if mark}
            for other in (other for other in rivals if other.time > since and other is not own):
                if any(marks.intersection(read(file).marks) for file in other.files):
                    raise UserError(
                        f"import {other.name} has the same source as import {own.name}, which "
                        f"would count twice; have only one of them in use"
                    )
        for own in parts:
            _record(study, own, read, False)
    out.print(f"Next: burstlab analyse {study}")
