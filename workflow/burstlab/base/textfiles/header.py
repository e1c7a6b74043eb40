"""Where a table begins and how it is separated, and which of its lines are no rows."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.units import listed, some_of

SEPARATORS = (",", ";", "\t", "|", " ")
MOST_TITLE_LINES = 100
MOST_COLUMNS = 2_000
SPREADSHEET_ERROR = r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"
TOTAL = r"(?i:(?:grand |sub ?)?totals?|sum|summe|gesamt|average|mean):?"
INVISIBLE = "\ufeff\u200b"

_HINT = re.compile(r'"?sep=([^\w"])', re.IGNORECASE)
_NO_ROW = re.compile(r"\n(?:#.*|```.*|[+|: ]*---[-+|: ]*$)", re.MULTILINE)
"""A comment, Markdown's fence, or a ruler under the headings."""
BEGINS_NO_ROW = b"#`+|: -"
"""Each of them begins with one of these."""
_LONGEST_LINE = 100_000
_HEAD_LINES, _HEAD_CHARACTERS = 2 * MOST_TITLE_LINES, MOST_TITLE_LINES * _LONGEST_LINE


def heading(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lstrip("#" + INVISIBLE).strip().lower())


def split(line: str, separator: str) -> list[str]:
    """The stripped cells of one line."""
    line = " ".join(line.split()) if separator == " " else line
    cells = csv.reader([line[:_LONGEST_LINE]], delimiter=separator, skipinitialspace=True)
    return [cell.strip().strip(INVISIBLE) for cell in next(cells, [])]


class Columns:
    """The columns that a reader knows. `Stripe count` and `StripeCount` are `stripe_count`."""

    def __init__(
        self, required: Collection[str], aliases: Mapping[str, str], optional: Collection[str] = ()
    ) -> None:
        self.required = required
        known = {**{name: name for name in (*required, *optional, *aliases.values())}, **aliases}
        self._known = {written.replace("_", ""): name for written, name in known.items()}

    def name(self, cell: str) -> str:
        written = heading(cell)
        return self._known.get(written.replace("_", ""), written)


@dataclass(frozen=True)
class Header:
    path: Path
    line: int
    separator: str
    names: list[str]
    columns: Columns

    def error(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.path}, line {line}: {problem}")

    def from_here(self, text: str) -> str:
        """Return the file's text from the header on."""
        return text.split("\n", self.line - 1)[-1]

    def blanked(self, text: str, first_line: int) -> str:
        """Return whole lines of the file, with what is no row blanked, so that lines count."""
        lead = "" if first_line == self.line else "\n"

        def kept(match: re.Match[str]) -> str:
            line = match[0][1:]
            if re.match(SPREADSHEET_ERROR, line):
                return match[0]
            cells = split(line, self.separator)
            if line[0] != "#" or line[1:2].isspace() or len(cells) < len(self.names):
                return "\n"
            if self.separator == " " and len(cells) > len(self.names):
                return "\n"
            if [self.columns.name(cell) for cell in cells] == self.names:
                return match[0]
            fix = "remove the #, or put a space after it to leave the line out"
            number = first_line + text.count("\n", 0, match.end() - len(lead))
            raise self.error(number, f"it begins with # and has a row's cells; {fix}")

        return _NO_ROW.sub(kept, lead + text)[len(lead) :]

    def repeats(self, line: int, cells: Sequence[str]) -> bool:
        """Whether a row is the header again, as where files were joined."""
        names = [self.columns.name(cell) for cell in cells]
        if names == self.names:
            return True
        if {*self.columns.required} <= {*names} and len({*names} & {*self.names} - {""}) > 1:
            raise self.error(line, "the columns change here; give each part as a file")
        return False

    def check_quotes(self, line: int, cells: Sequence[str]) -> None:
        """Refuse a stray quotation mark, which makes one cell of all the rows up to the next."""
        least = len(self.names) - 1
        if any("\n" in cell and cell.count(self.separator) >= least for cell in cells):
            raise self.error(line, "a quotation mark opens here and takes in other rows; remove it")


def is_total(cells: Sequence[str], always_filled: Collection[int]) -> bool:
    """Whether a row is a label and numbers, with a gap where every other row has a value."""
    label, *others = [cell for cell in cells if cell] or [""]
    are_numbers = (re.fullmatch(r"[-+\d.,'\sE]+", cell) for cell in others)
    is_labelled = bool(re.fullmatch(TOTAL, label))
    return is_labelled and all(are_numbers) and not all(cells[place] for place in always_filled)


def _candidates(path: Path, lines: list[str], columns: Columns) -> list[Header]:
    """Return the lines that could be the header, or say what the likeliest one lacks."""
    hint = _HINT.match(lines[0])
    separators = dict.fromkeys([*(hint.groups() if hint else ()), *SEPARATORS])
    required, headers = {*columns.required}, []
    best: list[str] = []
    for number, line in enumerate(lines, 1):
        for separator in separators:
            names = [columns.name(cell) for cell in split(line, separator)]
            best = max(best, names, key=lambda cells: len(required & {*cells}))
            if required <= {*names} and sum(map(bool, names)) > 1:
                headers.append(Header(path, number, separator, names, columns))
                break
    if headers:
        return headers
    missing = [f"`{name}`" for name in columns.required if name not in best]
    if len(missing) < len(required):
        problem = f"no column {listed(missing)}" if missing else f"only `{best[0]}`"
        raise UserError(f"{path} has {problem}; its header has {some_of(best, 50)}")
    wanted = f"header line with the columns {', '.join(columns.required)}"
    raise UserError(f"{path} has no {wanted} in its first {MOST_TITLE_LINES} lines")


def _first_row(header: Header, lines: list[str]) -> list[str]:
    below = (split(line, header.separator) for line in lines[header.line :] if line[:1] != "#")
    return next(filter(any, below), [])


def _doubts(header: Header, lines: list[str]) -> tuple[bool, ...]:
    """Return the reasons, gravest first, to take a line for a title that names a column."""
    is_prose = header.separator == " "
    return (
        is_prose and len(_first_row(header, lines)) != len(header.names),
        is_prose or any(name[:1].isdigit() for name in header.names),
        lines[header.line - 1].startswith("#"),
    )


def _check_titles(header: Header, lines: list[str]) -> None:
    """Refuse rows above the header, where sorting leaves them. They would pass for titles."""

    def shape(cells: list[str]) -> list[bool]:
        return [any(map(str.isdigit, cell)) for cell in cells]

    like = shape(_first_row(header, lines))
    for number, line in enumerate(lines[: header.line - 1], 1):
        if sum(like) > 1 and line[:1] != "#" and shape(split(line, header.separator)) == like:
            problem = f"this looks like a row, but the header is on line {header.line}"
            raise header.error(number, f"{problem}; move the header up, or put `# ` before a title")


def head_of(beginning: bytes) -> bytes | None:
    """Return as much of a file's beginning as `find_header` looks at, if this has it all."""
    if lines := re.match(rb"(?:.*\n){%d}" % _HEAD_LINES, beginning):
        return lines[0]
    return beginning if len(beginning) >= _HEAD_CHARACTERS else None


def find_header(path: Path, text: str, columns: Columns) -> Header:
    if not text or text.isspace():
        raise UserError(f"{path} is empty")
    lines = text[:_HEAD_CHARACTERS].split("\n", _HEAD_LINES)[:_HEAD_LINES]
    candidates = _candidates(path, lines[:MOST_TITLE_LINES], columns)
    header = min(candidates, key=lambda candidate: _doubts(candidate, lines))
    if len(header.names) > MOST_COLUMNS:
        raise header.error(header.line, f"there are over {MOST_COLUMNS:,} columns; remove some")
    if twice := [name for name in header.names if name and header.names.count(name) > 1]:
        raise header.error(header.line, f"there are two columns `{twice[0]}`; remove one")
    _check_titles(header, lines)
    return header
