"""A table with named columns, whatever its separator and whatever stands around it."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from burstlab.errors import UserError
from burstlab.units import listed

_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_TITLE_LINES = 100
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:[,.' \xa0\u202f]\d{3})+"
_SPREADSHEET_ERROR = r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)"


def _heading(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().lstrip("#\ufeff").strip().lower())


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame
    """Stripped text as categories, indexed by line."""
    separator: str
    section: pd.Series
    """Goes up at each repeat of the header, as where files were joined."""

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def refuse(self, rows: pd.Series, column: str, problem: str) -> None:
        """Stop at the first of `rows`, if there is any."""
        if rows.any():
            line = rows.idxmax()
            value = self.cells[column][line] if column in self else ""
            what = f"is {value[:80]!r}" if value else "is empty"
            raise UserError(f"{self.path}, line {line}: `{column}` {what}; {problem}")

    def convert(self, column: str, parse: Callable[[pd.Series], pd.Series]) -> pd.Series:
        """`parse` sees each distinct value once. A missing column is all empty."""
        if column in self:
            values, codes = self.cells[column].cat.categories, self.cells[column].cat.codes
        else:
            values, codes = pd.Index([""]), np.zeros(len(self.cells), int)
        return parse(pd.Series(values, dtype="str")).take(codes).set_axis(self.cells.index)

    def empty(self, column: str) -> pd.Series:
        return self.convert(column, lambda values: values == "")

    def text(self, column: str) -> pd.Series:
        broken = self.convert(column, lambda values: values.str.fullmatch(_SPREADSHEET_ERROR))
        self.refuse(broken, column, "that is a spreadsheet's error")
        return self.convert(column, lambda values: values)

    def numbers(self, column: str, whole: bool = False) -> pd.Series:
        """NaN for what is no number. Only whole numbers may have their thousands marked."""
        if not whole and self.separator == ",":
            commas = self.convert(column, lambda values: values.str.contains(","))
            grouped = self.convert(column, lambda values: values.str.fullmatch(_GROUPED))
            if not (commas & ~grouped).any():
                self.refuse(
                    commas, column, "its comma may mark decimals or thousands, so use a point"
                )

        if whole:
            unclear = self.convert(
                column, lambda values: values.str.fullmatch(r"[1-9]\d{0,2}\.000")
            )
            self.refuse(
                unclear, column, "its point may mark decimals or thousands, so leave it out"
            )

        def parse(values: pd.Series) -> pd.Series:
            numbers = pd.to_numeric(values, errors="coerce").astype(float)
            rest = values[numbers.isna() | (whole & (numbers % 1 != 0))]
            if whole:
                rest = rest.mask(
                    rest.str.fullmatch(_GROUPED), rest.str.replace(r"[^\d-]", "", regex=True)
                )
            numbers[rest.index] = pd.to_numeric(rest.str.replace(",", "."), errors="coerce")
            return numbers.where(np.isfinite(numbers) & (not whole or numbers % 1 == 0))

        return self.convert(column, parse)

    def choice(self, column: str, meanings: Mapping[str, object]) -> pd.Series:
        """`meanings` has the default under the empty text."""
        found = self.convert(column, lambda values: values.map(_heading).map(meanings))
        self.refuse(found.isna(), column, f"write one of {', '.join(filter(None, meanings))}")
        return found

    def flags(self, column: str, default: bool = False) -> pd.Series:
        words = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
        return self.choice(column, {**words, "": default}).astype(bool)

    def times(self, column: str, timezone: str) -> tuple[pd.Series, bool]:
        """Epoch seconds, and whether any time had no zone of its own and got `timezone`."""
        seconds, zoneless = self.numbers(column), []

        def parse(values: pd.Series) -> pd.Series:
            dated = values[values.str.match(r"\d{4}-\d\d-\d\d")].str.upper()
            dated = dated.str.replace(r"\s*(UTC|GMT)$", "Z", regex=True).str.replace(",", ".")
            zoned = dated.str.contains(r"[T ]\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$")
            moments = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
            clock = moments[~zoned].dt.tz_localize(None)
            zoneless.append(clock.notna().any())
            # In the hour that autumn repeats, the first is taken.
            local = clock.dt.tz_localize(timezone, np.ones(len(clock), bool), "shift_forward")
            moments[~zoned] = local.dt.tz_convert("UTC")
            return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().reindex(values.index)

        seconds = seconds.fillna(self.convert(column, parse))
        fix = "write it like 2026-03-01T14:05:00Z, or in seconds since 1970"
        self.refuse(~seconds.between(0, 5e9), column, fix)
        return seconds, any(zoneless)


def _no_header(path: Path, best: list[str], required: Collection[str]) -> NoReturn:
    missing = [f"`{name}`" for name in required if name not in best]
    if len(missing) < len(required):
        raise UserError(f"{path} has no column {listed(missing)}; its header has {', '.join(best)}")
    raise UserError(f"{path} has no header line with the columns {', '.join(required)}")


def _find_header(
    path: Path, lines: list[str], required: Collection[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """Its line from 0, its separator, and its columns."""
    best: list[str] = []
    # A comment may be the header, or may only talk about the columns.
    for number in sorted(range(len(lines)), key=lambda number: lines[number].startswith("#")):
        found = []
        for separator in _SEPARATORS:
            line = " ".join(lines[number].split()) if separator == " " else lines[number]
            cells = next(
                csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []
            )
            names = [aliases.get(name, name) for name in map(_heading, cells)]
            best = max(best, names, key=lambda them: len({*required} & {*them}))
            if {*required} <= {*names} and len(names) > 1:
                found.append((number, separator, names))
        if found:
            return found[0]
    _no_header(path, best, required)


def _is_row(line: str, separator: str, names: list[str]) -> bool:
    return not line[1:2].isspace() and line.count(separator) >= len(names) - 1


def _stripped(column: pd.Series) -> pd.Series:
    values = column.cat.categories.astype("str").str.strip().str.lstrip("\ufeff")
    codes, distinct = pd.factorize(values.append(pd.Index([""])))
    return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], distinct), column.index)


def parse_table(
    path: Path, text: str, required: Collection[str], aliases: Mapping[str, str] | None = None
) -> Table:
    """Titles, comments, empty rows and repeats of the header are left out."""
    if not text.strip():
        raise UserError(f"{path} is empty")
    head = text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
    first, separator, names = _find_header(path, head, required, aliases or {})
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{path}, line {first + 1}: there are two columns `{twice[0]}`; remove one")
    body = text[sum(len(line) + 1 for line in head[:first]) :]
    # Comments become empty lines, so that the line numbers stay right.
    body = re.sub(r"(?<=\n)#.*", lambda it: it[0] if _is_row(it[0], separator, names) else "", body)
    try:
        cells = pd.read_csv(
            io.StringIO(body),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(len(names) + 1),
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if place := re.search(r"in line (\d+)", str(error)):
            line = first + int(place[1])
            raise UserError(f"{path}, line {line}: there are more cells than columns") from None
        raise UserError(f"{path}: a quotation mark is never closed") from None
    cells = pd.DataFrame({place: _stripped(cells[place]) for place in cells})
    cells.index += first + 1
    if (beyond := cells.pop(len(names)) != "").any():
        raise UserError(f"{path}, line {beyond.idxmax()}: there are more cells than columns")
    if separator == " " and (short := (cells[0] != "") & (cells[len(names) - 1] == "")).any():
        raise UserError(
            f"{path}, line {short.idxmax()}: a cell is missing; separate cells by commas"
        )
    needed = cells[[names.index(name) for name in required]]
    is_header = np.all([needed[place] == needed[place].iloc[0] for place in needed], axis=0)
    kept = ~is_header & np.any([cells[place] != "" for place in cells], axis=0)
    if (marked := kept & cells[0].str.startswith("#").astype(bool)).any():
        raise UserError(
            f"{path}, line {marked.idxmax()}: it begins with # and has a row's cells; remove the "
            "#, or put a space after it to leave the line out"
        )
    changed = is_header & np.any([cells[place] != cells[place].iloc[0] for place in cells], axis=0)
    if changed.any():
        line = cells.index[changed][0]
        raise UserError(f"{path}, line {line}: the columns change here; give each part as a file")
    section = pd.Series(is_header.cumsum(), cells.index)[kept]
    named = {name: cells[n][kept].cat.remove_unused_categories() for n, name in enumerate(names)}
    return Table(path, pd.DataFrame(named), separator, section)
