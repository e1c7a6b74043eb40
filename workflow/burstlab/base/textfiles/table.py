"""A table with named columns, whatever its separator and whatever stands around it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates, numerals
from burstlab.base.textfiles.cells import BadRow, Cells, cells_of, split_cells
from burstlab.base.textfiles.column import Column
from burstlab.base.textfiles.evidence import Evidence, Gaps
from burstlab.base.textfiles.header import SPREADSHEET_ERROR, Columns, Header, find_header, heading
from burstlab.base.textfiles.names import spelled_as, tidy
from burstlab.base.textfiles.parsing import as_epoch_seconds, as_numbers
from burstlab.base.textfiles.sifting import Sieve
from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS, SAVE_AS_UTF_8, UNREADABLE, check_rows
from burstlab.base.times import is_future

MOST_ROWS, MOST_CELLS = 2_000_000, 40_000_000
"""Of a table that is held whole."""
_UNCLEAR_FIX = {
    ",": "its comma may mark decimals or thousands, so use a point or leave it out",
    ".": "its point may mark decimals or thousands, so leave it out or add a fourth decimal",
}
_NO_VALUE = ("", "-", "na", "n/a", "nan", "null", "none")
_DIGITS_OF_A_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\.0+)?"
_ROUNDED_TIME = r"\d(?:[.,]\d{1,5})?[eE]\+?0?9"


class Refusal(UserError):
    """Of a cell."""

    line = 0


@dataclass(frozen=True)
class Table:
    """Its methods return a value for each row, indexed by line."""

    path: Path
    columns: dict[str, Column]
    separator: str
    section: pd.Series
    """Goes up at each repeat of the header, as where files were joined."""
    of_whole: Evidence | None = None
    """Where this is a part of a larger table."""

    @classmethod
    def of(
        cls, header: Header, cells: Cells, section: NDArray[Any], of_whole: Evidence | None = None
    ) -> "Table":
        named = dict(zip(header.names, cells.columns, strict=True))
        return cls(header.path, named, header.separator, pd.Series(section, cells.lines), of_whole)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """By line and column, numbers that are equal where the cells' texts are."""
        codes = {name: column.codes for name, column in self.columns.items()}
        return pd.DataFrame(codes, self.section.index, copy=False)

    @cached_property
    def evidence(self) -> Evidence:
        if self.of_whole:
            return self.of_whole
        own = Evidence(self.separator)
        own.add(self.columns)
        return own

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> Column:
        """A missing column is all empty."""
        return self.columns[column] if column in self else Column.blank(len(self.section))

    def _by_row(self, column: str, by_value: NDArray[Any]) -> pd.Series:
        return pd.Series(by_value[self[column].codes], self.section.index, copy=False)

    def refuse(self, rows: pd.Series, column: str, problem: str) -> None:
        """Stop at the first of `rows`, if there is any."""
        if rows.any():
            line = rows.idxmax()
            value = self[column].cell(self.section.index.get_loc(line))
            what = f"is {value[:80]!r}" if value else "is empty"
            refusal = Refusal(f"{self.path}, line {line}: `{column}` {what}; {problem}")
            refusal.line = line
            raise refusal

    def refuse_values(self, values: NDArray[np.bool_], column: str, problem: str) -> None:
        """Likewise, at the first row that has any of these among the column's distinct values."""
        if values.any():
            self.refuse(self._by_row(column, values), column, problem)

    def convert(self, column: str, parse: Callable[[pd.Series], pd.Series]) -> pd.Series:
        """Parse a column, each distinct value once."""
        own = self[column]
        return parse(pd.Series(own.texts, dtype="str")).take(own.codes).set_axis(self.section.index)

    def empty(self, column: str) -> pd.Series:
        return self._by_row(column, self[column].is_empty())

    def blank(self, column: str) -> pd.Series:
        """Whether each cell is empty, or one of the words that stand for no value."""
        return self._by_row(column, self[column].by_shape(lambda shape: shape.lower() in _NO_VALUE))

    def shaped(self, column: str, pattern: str) -> pd.Series:
        """Like `matches` and much faster, for a pattern that does not tell digits apart."""
        return self._by_row(column, self[column].shaped(pattern))

    def matches(self, column: str, pattern: str, shape: str = "") -> pd.Series:
        """In a large column, it saves time to say what a match's `shape` has to match."""
        return self._by_row(column, self[column].matches(pattern, shape))

    def check_text(self, column: str, most: int | None = MOST_NAME_CHARACTERS) -> None:
        """Refuse all but texts of up to `most` characters. For lists it is None."""
        own = self[column]
        if most:
            too_long = own.by_shape(lambda shape: len(shape) > most)
            self.refuse_values(too_long, column, f"shorten it to {most:,} characters")
        broken = own.matches(SPREADSHEET_ERROR, "#.*")
        self.refuse_values(broken, column, "that is a spreadsheet's error")
        self.refuse_values(own.shaped(f"(?s).*[{UNREADABLE}\x7f-\x9f].*"), column, SAVE_AS_UTF_8)

    def text(self, column: str, most: int | None = MOST_NAME_CHARACTERS) -> pd.Series:
        """Return texts of up to `most` characters. For lists it is None: each name has a limit."""
        self.check_text(column, most)
        return self.convert(column, lambda values: values.map(tidy).astype("str"))

    def names(self, column: str, known: Iterable[str] = ()) -> pd.Series:
        """Return names, each in one spelling: that in `known`, or else the column's first."""
        names = self.text(column)
        return names.map(spelled_as(known, names.unique())).astype("str")

    def _numbers(self, column: str, whole: bool) -> NDArray[np.float64]:
        own = self[column]
        numbers, unclear = as_numbers(own), own.shaped(numerals.UNCLEAR)
        if unclear.any():
            places, shapes = own.shapes
            marked = np.full(len(shapes), None)
            for place in np.unique(places[unclear]):
                marked[place] = self.evidence.marks_thousands(column, shapes[place], whole)
            if (unsettled := unclear & pd.isna(marked)[places]).any():
                mark = shapes[places[unsettled.argmax()]][-4]
                self.refuse_values(unsettled, column, _UNCLEAR_FIX[mark])
            thousands = marked.astype(bool)[places]
            numbers[thousands] = (1000 * numbers[thousands]).round()
        numbers[~np.isfinite(numbers) | (whole and numbers != numbers.round())] = np.nan
        return numbers

    def numbers(self, column: str, whole: bool = False) -> pd.Series:
        """Return the column as numbers, with NaN for what is none."""
        return self._by_row(column, self._numbers(column, whole))

    def meanings(self, column: str, meanings: Mapping[str, object]) -> NDArray[np.object_]:
        """Return what each distinct value means. The default is under the empty text."""
        meant = np.array([meanings.get(heading(text)) for text in self[column].texts], object)
        fix = f"write one of {', '.join(filter(None, meanings))}"
        self.refuse_values(pd.isna(meant), column, fix)
        return meant

    def choice(self, column: str, meanings: Mapping[str, object]) -> pd.Series:
        """Likewise, for each cell."""
        meant = pd.Series(self.meanings(column, meanings).tolist())
        return meant.take(self[column].codes).set_axis(self.section.index)

    def flags(self, column: str, default: bool = False) -> pd.Series:
        words = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
        return self.choice(column, {**words, "": default}).astype(bool)

    def _iso(self, column: str, dated: NDArray[np.bool_]) -> Column:
        """Return the column's `dated` values in ISO 8601, each as a row."""
        own = self[column]
        if not (others := np.flatnonzero(dated & ~own.shaped(dates.ISO))).size:
            return own.distinct(dated)
        texts, problems = own.texts.copy(), np.full(len(dated), "", object)
        day_first = self.evidence.day_comes_first(column, texts[others])
        for place in others:
            try:
                texts[place] = dates.to_iso(texts[place], day_first)
            except ValueError as error:
                problems[place] = str(error)
        if (bad := problems != "").any():
            self.check_text(column)  # Its own refusals say more.
            self.refuse_values(bad, column, problems[bad.argmax()])
        return Column.of(texts[dated])

    def only(self, rows: pd.Series) -> "Table":
        kept = rows.reindex(self.section.index).to_numpy(bool)
        columns = {name: column.only(kept) for name, column in self.columns.items()}
        return replace(self, columns=columns, section=self.section[kept])

    def head(self) -> "Table":
        """Return the first row, which keeps none of the others in memory."""
        columns = {name: column.only(np.arange(1)) for name, column in self.columns.items()}
        return replace(self, columns=columns, section=self.section.take([0]))

    def times(self, column: str, timezone: str) -> tuple[pd.Series, bool]:
        """Epoch seconds, and whether any time had no zone of its own and got `timezone`."""
        seconds, zoneless = self._numbers(column, whole=False), False
        rounded = self[column].matches(_ROUNDED_TIME, r".*[eE]\+?\d+")
        self.refuse_values(rounded, column, "it was rounded on saving; save all of its digits")
        if (dated := np.isnan(seconds)).any():
            written = self._iso(column, dated)
            by_value, zoneless = as_epoch_seconds(written, timezone)
            seconds[dated] = by_value[written.codes]
        self.refuse_values(~((seconds >= 0) & (seconds <= 5e9)), column, dates.FIX)
        return self._by_row(column, seconds), zoneless

    def starts(self, timezone: str, say: Say) -> pd.Series:
        """The times in `start`, with a note if any got `timezone`."""
        seconds, zoneless = self.times("start", timezone)
        as_day = self["start"].matches(_DIGITS_OF_A_DAY, r"\d{8}(?:\.\d+)?")
        self.refuse_values(as_day, "start", f"as seconds, that would be in 1970; {dates.FIX}")
        self.refuse(is_future(seconds), "start", f"that is in the future; {dates.FIX}")
        if zoneless:
            note = f"times without a zone were read as {timezone}; --timezone changes that"
            say(f"{self.path}: {note}")
        return seconds


def _check_length(path: Path, text: str, width: int) -> None:
    check_rows(path, text.count("\n"), min(MOST_ROWS, MOST_CELLS // width), width)


def read_csv(path: Path, text: str, first_line: int, width: int, **options: object) -> pd.DataFrame:
    """Parse `text`, which has `width` columns and begins at `first_line` of the file."""
    _check_length(path, text, width)
    try:
        return split_cells(text.encode(), **options)
    except BadRow as bad:
        raise bad.for_user(path, first_line + bad.row) from None


def parse_table(
    path: Path,
    text: str,
    required: Collection[str],
    aliases: Mapping[str, str] | None = None,
    optional: Collection[str] = (),
) -> Table:
    """Return the table, less titles, comments, empty rows, totals and repeats of the header."""
    header = find_header(path, text, Columns(required, aliases or {}, optional))
    _check_length(path, header.from_here(text), len(header.names))
    cells = Cells.joined(list(cells_of(header, [text.encode()])))
    return Table.of(header, *Sieve(header, Gaps(len(header.names))).rows(cells))
