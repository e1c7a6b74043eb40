"""A table with named columns, whatever its separator and whatever stands around it."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates, numerals
from burstlab.base.textfiles.header import (
    INVISIBLE,
    SPREADSHEET_ERROR,
    TOTAL,
    Columns,
    Header,
    find_header,
    heading,
    is_total,
)
from burstlab.base.textfiles.names import spelled_as, tidy
from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS, SAVE_AS_UTF_8, UNREADABLE
from burstlab.base.times import is_future

MOST_ROWS, MOST_CELLS = 2_000_000, 40_000_000
_UNCLEAR_FIX = {
    ",": "its comma may mark decimals or thousands, so use a point or leave it out",
    ".": "its point may mark decimals or thousands, so leave it out or add a fourth decimal",
}
_NO_VALUE = ("", "-", "na", "n/a", "nan", "null", "none")
_YEARS = ("1969", "2200")
"""A mistyped year may be beyond what pandas can hold."""
_DIGITS_OF_A_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\.0+)?"
_ROUNDED_TIME = r"\d(?:[.,]\d{1,5})?[eE]\+?0?9"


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
        """Parse a column, each distinct value once. A missing column is all empty."""
        if column in self:
            values, codes = self.cells[column].cat.categories, self.cells[column].cat.codes
        else:
            values, codes = pd.Index([""]), np.zeros(len(self.cells), int)
        return parse(pd.Series(values, dtype="str")).take(codes).set_axis(self.cells.index)

    def empty(self, column: str) -> pd.Series:
        return self.convert(column, lambda values: values == "")

    def blank(self, column: str) -> pd.Series:
        """Whether each cell is empty, or one of the words that stand for no value."""
        return self.convert(column, lambda values: values.str.lower().isin(_NO_VALUE))

    def matches(self, column: str, pattern: str) -> pd.Series:
        return self.convert(column, lambda values: values.str.fullmatch(pattern))

    def text(self, column: str, most: int | None = MOST_NAME_CHARACTERS) -> pd.Series:
        """Return texts of up to `most` characters. For lists it is None: each name has a limit."""
        if most:
            too_long = self.convert(column, lambda values: values.str.len() > most)
            self.refuse(too_long, column, f"shorten it to {most:,} characters")
        broken = self.matches(column, SPREADSHEET_ERROR)
        self.refuse(broken, column, "that is a spreadsheet's error")
        garbled = self.matches(column, f"(?s).*[{UNREADABLE}\x7f-\x9f].*")
        self.refuse(garbled, column, SAVE_AS_UTF_8)
        return self.convert(column, lambda values: values.map(tidy).astype("str"))

    def names(self, column: str, known: Iterable[str] = ()) -> pd.Series:
        """Return names, each in one spelling: that in `known`, or else the column's first."""
        names = self.text(column)
        return names.map(spelled_as(known, names.unique())).astype("str")

    def _shows(self, mark: str) -> bool:
        every = (self.cells[name].cat.categories.tolist() for name in self.cells if name)
        return any(numerals.shows_decimals(values, mark) for values in every)

    def _settled(self, unclear: pd.Series, values: list[str], whole: bool) -> pd.Series:
        """Values such as 1,250 as numbers, or NaN where nothing says which they are."""
        if whole:
            marked = numerals.marks_thousands(values)
            commas = self.separator == ";" or self._shows(",")
            wholes = unclear.map(lambda text: numerals.whole_number(text, marked, commas))
            return wholes.astype(float)
        numbers = pd.Series(np.nan, unclear.index)
        for mark, texts in unclear.groupby(unclear.str[-4]):
            if decimal := numerals.decimal_mark(str(mark), values, self.separator, self._shows):
                numbers[texts.index] = [numerals.read_number(text, decimal) for text in texts]
        return numbers

    def numbers(self, column: str, whole: bool = False) -> pd.Series:
        """Return the column as numbers, with NaN for what is none."""

        def parse(values: pd.Series) -> pd.Series:
            numbers = pd.to_numeric(values, errors="coerce").astype(float)
            rest = values[numbers.isna()]
            numbers[rest.index] = np.array(list(map(numerals.clear_number, rest)), float)
            short = values[(numbers.abs() < 1000) | values.index.isin(rest.index)]
            if len(unclear := short[short.str.fullmatch(numerals.UNCLEAR)]):
                numbers[unclear.index] = self._settled(unclear, values.tolist(), whole)
                if len(left := unclear[numbers[unclear.index].isna()]):
                    rows = self.cells[column].isin(left)
                    self.refuse(rows, column, _UNCLEAR_FIX[self.cells[column][rows].iloc[0][-4]])
            return numbers.where(np.isfinite(numbers) & (not whole or numbers % 1 == 0))

        return self.convert(column, parse)

    def choice(self, column: str, meanings: Mapping[str, object]) -> pd.Series:
        """Return what each cell means. `meanings` has the default under the empty text."""
        meant = self.convert(column, lambda values: values.map(heading).map(meanings))
        self.refuse(meant.isna(), column, f"write one of {', '.join(filter(None, meanings))}")
        return meant

    def flags(self, column: str, default: bool = False) -> pd.Series:
        words = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
        return self.choice(column, {**words, "": default}).astype(bool)

    def _iso(self, column: str, values: pd.Series) -> pd.Series:
        """Rewrite in ISO 8601 those of the column's values that are no numbers."""
        others = values[~values.str.fullmatch(dates.ISO)]
        day_first, rewritten, problems = dates.day_comes_first(others), [], {}
        for text in others:
            try:
                rewritten.append(dates.to_iso(text, day_first))
            except ValueError as error:
                problems[text] = str(error)
        if problems:
            self.text(column)  # Its own refusals say more.
            rows = self.cells[column].isin(problems)
            self.refuse(rows, column, problems[self.cells[column][rows.idxmax()]])
        return pd.Series(rewritten, others.index, "str").reindex(values.index).fillna(values)

    def only(self, rows: pd.Series) -> "Table":
        kept = {name: self.cells[name][rows].cat.remove_unused_categories() for name in self.cells}
        return Table(self.path, pd.DataFrame(kept), self.separator, self.section[rows])

    def times(self, column: str, timezone: str) -> tuple[pd.Series, bool]:
        """Epoch seconds, and whether any time had no zone of its own and got `timezone`."""
        seconds, zoneless = self.numbers(column), []
        rounded = self.matches(column, _ROUNDED_TIME)
        self.refuse(rounded, column, "it was rounded on saving; save all of its digits")

        def parse(values: pd.Series) -> pd.Series:
            dated = self._iso(column, values)
            dated = dated[dated.between(*_YEARS)]
            zoned = dated.str.contains(r"(?:Z|[+-]\d\d:\d\d)$")
            moments = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
            clock = moments[~zoned].dt.tz_localize(None)
            zoneless.append(clock.notna().any())
            # In the hour that autumn repeats, the first is taken.
            local = clock.dt.tz_localize(timezone, np.ones(len(clock), bool), "shift_forward")
            moments[~zoned] = local.dt.tz_convert("UTC")
            return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().reindex(values.index)

        if (written := seconds.isna()).any():
            dated_rows = self if written.all() else self.only(written)
            seconds = seconds.fillna(dated_rows.convert(column, parse))
        self.refuse(~seconds.between(0, 5e9), column, dates.FIX)
        return seconds, any(zoneless)

    def starts(self, timezone: str, say: Say) -> pd.Series:
        """The times in `start`, with a note if any got `timezone`."""
        seconds, zoneless = self.times("start", timezone)
        as_day = self.matches("start", _DIGITS_OF_A_DAY)
        self.refuse(as_day, "start", f"as seconds, that would be in 1970; {dates.FIX}")
        self.refuse(is_future(seconds), "start", f"that is in the future; {dates.FIX}")
        if zoneless:
            note = f"times without a zone were read as {timezone}; --timezone changes that"
            say(f"{self.path}: {note}")
        return seconds


def _stripped(column: pd.Series) -> pd.Series:
    values = column.cat.categories.astype("str").str.strip().str.strip(INVISIBLE)
    codes, distinct = pd.factorize(values.append(pd.Index([""])))
    return pd.Series(pd.Categorical.from_codes(codes[column.cat.codes], distinct), column.index)


def _lines(header: Header, cells: pd.DataFrame, body: str) -> pd.Index:
    """Where each row begins. A quoted cell may have line breaks."""
    lines = np.arange(len(cells)) + header.line
    if '"' in body and len(cells) < body.count("\n") + (not body.endswith("\n")):
        counts = [cells[n].astype("str").str.count("\n").fillna(0).to_numpy(int) for n in cells]
        breaks = np.sum(counts, axis=0)
        lines += breaks.cumsum() - breaks
        for row in np.flatnonzero(breaks):
            header.check_quotes(lines[row], list(map(str, cells.iloc[row])))
    return pd.Index(lines)


def read_csv(path: Path, text: str, first_line: int, width: int, **options: object) -> pd.DataFrame:
    """Parse `text`, which has `width` columns and begins at `first_line` of the file."""
    most_rows = min(MOST_ROWS, MOST_CELLS // width)
    if text.count("\n") > most_rows + 1:
        raise UserError(
            f"{path} has more than {most_rows:,} rows, the limit for {width:,} columns; split it"
        )
    try:
        content = io.BytesIO(text.encode())  # StringIO takes four bytes for each character.
        return pd.read_csv(content, skip_blank_lines=False, low_memory=False, **options)
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
        if place := re.search(r"in line (\d+)", str(error)):
            line = first_line - 1 + int(place[1])
            raise UserError(f"{path}, line {line}: there are more cells than columns") from None
        raise UserError(f"{path}: a quotation mark is never closed") from None


def _cells(header: Header, body: str) -> pd.DataFrame:
    """Return the cells by line and place, the header's among them."""
    width = len(header.names)
    separator = r"\s+" if header.separator == " " else header.separator
    layout = {"sep": separator, "header": None, "names": range(width + 1)}
    as_written = {"dtype": "category", "na_filter": False, "skipinitialspace": True}
    cells = read_csv(header.path, body, header.line, width, **layout, **as_written)
    cells.index = _lines(header, cells, body)
    cells = pd.DataFrame({place: _stripped(cells[place]) for place in cells})
    if (beyond := cells.pop(width) != "").any():
        raise header.error(cells.index[beyond][0], "there are more cells than columns")
    if header.separator == " " and (short := (cells[0] != "") & (cells[width - 1] == "")).any():
        raise header.error(cells.index[short][0], "a cell is missing; separate cells by commas")
    return cells


def _rows_with(cells: pd.DataFrame, wanted: Callable[[str], object]) -> list[tuple[int, list[str]]]:
    """List the rows with a wanted word, by line. Most values are numbers, and are passed over."""
    matching = np.zeros(len(cells), bool)
    for place in cells:
        words = (word for word in cells[place].cat.categories.tolist() if not word[:1].isdigit())
        matching |= cells[place].isin(list(filter(wanted, words))).to_numpy()
    return list(zip(cells.index[matching], cells[matching].to_numpy().tolist(), strict=True))


def _totals(cells: pd.DataFrame) -> list[int]:
    labelled = _rows_with(cells, re.compile(TOTAL).fullmatch)
    if not (likely := [(line, row) for line, row in labelled if is_total(row, range(len(row)))]):
        return []
    plain = cells.drop([line for line, _ in likely])
    filled = np.flatnonzero((plain != "").all()).tolist() if len(plain) else []
    return [line for line, row in likely if is_total(row, filled)]


def parse_table(
    path: Path,
    text: str,
    required: Collection[str],
    aliases: Mapping[str, str] | None = None,
    optional: Collection[str] = (),
) -> Table:
    """Return the table, less titles, comments, empty rows, totals and repeats of the header."""
    header = find_header(path, text, Columns(required, aliases or {}, optional))
    cells, first = _cells(header, header.body(text)), next(iter(required))
    likely = _rows_with(cells, lambda word: header.columns.name(word) == first)
    headers = [line for line, row in likely if line == header.line or header.repeats(line, row)]
    is_header = cells.index.isin([header.line, *headers])
    section = pd.Series(is_header.cumsum(), cells.index)
    cells = cells[~is_header & np.any([cells[place] != "" for place in cells], axis=0)]
    cells = cells.drop(_totals(cells))
    named = {name: cells[n].cat.remove_unused_categories() for n, name in enumerate(header.names)}
    return Table(path, pd.DataFrame(named), header.separator, section[cells.index])
