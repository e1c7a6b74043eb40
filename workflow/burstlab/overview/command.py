"""`overview`: read each study apart from the others, and write the page."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os.path import abspath
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.space import error_message
from burstlab.base.terminal import out
from burstlab.base.units import (
    DAY_S,
    capitalised,
    counted,
    format_duration,
    format_time,
    parse_duration,
)
from burstlab.design.command_checks import parsed_option
from burstlab.design.study import Study
from burstlab.machine.filesystems.hung import Hung, unless_hung
from burstlab.overview.rows import Row, State, rows_of
from burstlab.pages.render import render, write_page
from burstlab.results.pseudonyms import Names

_MOST_SUSPECTS = 200
"""Of one file system. Its report has the rest."""


def _hidden(row: Row, names: Names) -> Row:
    trend = replace(row.trend, detail=names.text(row.trend.detail))
    reasons, suspects = names.document([row.reasons, row.suspects])
    row = replace(row, notes=names.document(row.notes))
    return replace(
        row, system=names.text(row.system), reasons=reasons, trend=trend, suspects=suspects
    )


def _read(folder: Path, now: float, patience_s: float | None) -> list[tuple[Row, Row]]:
    study = Study.open(folder)
    rows = rows_of(study, now, patience_s)
    if study.config.report.names:
        return list(zip(rows, rows, strict=True))
    names = Names.of_study(study.folder)
    return [(row, _hidden(row, names)) for row in rows]


def read_study(folder: Path, now: float, patience_s: float | None) -> list[tuple[Row, Row]]:
    """Return each row as it is, and as the page shows it. Whatever goes wrong becomes a row."""
    try:
        return unless_hung([folder], partial(_read, folder, now, patience_s))
    except Hung as error:
        cause, sent = error.silence, "the file system that holds the study does not answer"
    except Exception as error:  # Damaged results can raise anything, and the others are waiting.
        cause = error_message(error) if isinstance(error, UserError | OSError) else ""
        cause = cause or f"its results are damaged ({error!r:.200}); run `burstlab analyse`"
        # The message may quote a line of the config, which can hold a secret.
        what = "there is no study there" if "has no config.yaml" in cause else "it cannot be read"
        sent = f"{what}; `burstlab overview` prints the cause"
    row = Row("", State.UNREADABLE, [cause])
    return [(row, replace(row, reasons=[f"{capitalised(sent)}."]))]


def labels_of(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, with as many of its parents as tell it from the others."""

    def label(folder: Path) -> str:
        depth = 1
        while sum(other.parts[-depth:] == folder.parts[-depth:] for other in folders) > 1:
            depth += 1
        return Path(*folder.parts[-depth:]).as_posix().encode(errors="replace").decode()

    return list(map(label, folders))


def _check_output(output: Path) -> None:
    """Like `check_output`, but without touching the studies, one of which may hang."""
    place = output.resolve()
    for folder in place.parents:
        kept = place.is_relative_to(folder / "measurements") or place == folder / "config.yaml"
        if kept and (folder / "config.yaml").exists():
            raise UserError(f"{output} is part of what a study keeps; write to another place")
    if output.is_dir():
        raise UserError(f"{output} is a folder; name a file, such as {output / 'overview.html'}")


def _age(row: Row, now: float) -> str:
    if math.isnan(row.newest):
        return "not known"
    if (age_s := now - row.newest) >= 2 * DAY_S:
        return counted(int(age_s // DAY_S), "day")
    return format_duration(age_s) if age_s >= 0 else "in the future"


def _shown(label: str, row: Row, now: float) -> dict[str, Any]:
    word, severity = row.state.value
    measured = None if math.isnan(row.newest) else format_time(row.newest)
    return vars(row) | {
        **{
            "study": label,
            "word": word,
            "severity": severity,
            "rank": list(State).index(row.state),
        },
        **{
            "age": _age(row, now),
            "measured": measured,
            "age_s": now - row.newest if measured else 1e12,
        },
    }


def overview(studies: Sequence[str], output: Path, stale_after: str | None = None) -> None:
    given = stale_after is not None
    patience_s = parsed_option("stale-after", stale_after or "", parse_duration) if given else None
    if patience_s == 0:
        raise UserError(f"--stale-after cannot be {stale_after}")
    folders = list(dict.fromkeys(Path(abspath(name)) for name in studies))  # noqa: PTH100
    _check_output(output)
    now = time.time()
    rows = [
        (label, row, sent)
        for folder, label in zip(folders, labels_of(folders), strict=True)
        for row, sent in read_study(folder, now, patience_s)
    ]
    rows.sort(key=lambda own: list(State).index(own[1].state))
    for label, row, _ in rows:
        name = f"{row.system} ({label})" if row.system else label
        kind = "(Synthetic data) " if row.synthetic else ""
        out.print(f"{row.state.value[0]:<17} {kind}{name}: {row.reasons[0]}")
    html = render(
        "overview/page.html.j2",
        counted(len(rows), "file system"),
        synthetic=all(row.synthetic for _, row, _ in rows),
        styles=["overview/page.css"],
        scripts=["overview/page.js"],
        rows=[_shown(label, sent, now) for label, _, sent in rows],
        states=[
            (*state.value, count)
            for state, count in Counter(row.state for _, row, _ in rows).items()
        ],
        made=format_time(now),
        most_suspects=_MOST_SUSPECTS,
    )
    try:
        write_page(output, html)
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}; name another place") from None
    out.print(f"Wrote {output}")
