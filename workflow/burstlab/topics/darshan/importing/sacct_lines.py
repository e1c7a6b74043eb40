"""sacct's text as lines that a table's reader can split. sacct quotes and escapes nothing."""

import re
from collections.abc import Sequence
from pathlib import Path

from burstlab.base.errors import UserError

_HEADER = re.compile(r'(?im)^(?:[^"\n]*\|)? *JobID(?:Raw)? *(?:\|.*)?$')
_FREE = (
    "jobname|.*comment|constraints|container|extra|licenses|std(?:err|in|out)|submitline|workdir"
)
_NUMBER = r"(?:[\d.]+[KMGTP]?)?"
_FORMS = {
    _FREE: None,
    "jobid(?:raw)?": r"\d\S*",
    "(?:alloc|n|req)(?:cpus|nodes|tasks)|elapsedraw|[ug]id|priority|dbindex|associd": _NUMBER,
    "start|end|submit|eligible": r"\d{10}|.*\d:\d\d.*|None|Unknown",
    "elapsed|suspended|(?:total|user|system)cpu|cputime|(?:derived)?exitcode": r"[\d:.-]*|INVALID",
    "state": r"[A-Z_+]*(?: by \S+)?",
    "account|user|group|partition|qos|cluster|nodelist": r"\S*",
    "": "",
}
"""What a cell of each column looks like; None where a user may write anything, bars included."""
_READ = "jobid(?:raw)?|account|user|(?:alloc|n)(?:cpus|nodes|tasks)|start|state|elapsed(?:raw)?"
_MOST_BARS, _MOST_LINES = 50, 50
"""In the free text of one row."""
Form = re.Pattern[str] | None


def _form(heading: str) -> Form:
    form = next((form for key, form in _FORMS.items() if re.fullmatch(key, heading)), ".*")
    return None if form is None else re.compile(form)


def _shifts(cells: Sequence[str], forms: Sequence[Form]) -> list[set[int]]:
    """For each column and after the last, how many surplus cells may come before it."""
    surplus, shifts = len(cells) - len(forms), [{0}]
    for place, form in enumerate(forms):
        if form is None:
            shifts.append(set(range(min(shifts[-1], default=surplus + 1), surplus + 1)))
        else:
            shifts.append({shift for shift in shifts[-1] if form.fullmatch(cells[place + shift])})
    return shifts


def _fitted(cells: Sequence[str], forms: Sequence[Form], read: Sequence[bool]) -> str | None:
    """Return a row with only the cells that are read, if there is just one way to tell them."""
    if not 0 <= (surplus := len(cells) - len(forms)) <= _MOST_BARS:
        return None
    before, after = _shifts(cells, forms), _shifts(cells[::-1], forms[::-1])[::-1]
    if surplus not in before[-1]:
        return None
    row = []
    for place, is_read in enumerate(read):
        shifts = (shift for shift in before[place + 1] if surplus - shift in after[place + 1])
        row.append({cells[place + shift] for shift in shifts} if is_read else {""})
    return "|".join(map(set.pop, row)) if all(len(values) == 1 for values in row) else None


def _without_stray_bars(path: Path, lines: list[str], header: int) -> None:
    headings = [re.sub(r"[\s_]", "", cell).lower() for cell in lines[header].split("|")]
    forms, bars = list(map(_form, headings)), len(headings) - 1
    read = [bool(re.fullmatch(_READ, heading)) for heading in headings]
    counts = [*(line.count("|") for line in lines), bars]
    for number in range(header + 1, len(lines)):
        if None not in forms:  # Only a spreadsheet breaks a line here, and quotes the cell.
            if counts[number] < bars and lines[number].count('"') % 2:
                raise UserError(f"{path}, line {number + 1}: a cell has a line break; remove it")
            continue
        is_plain = counts[number] == bars and not 0 < counts[number + 1] < bars
        if is_plain or "|" not in lines[number] or lines[number].startswith("# "):
            continue
        # A command line or a comment may also hold line breaks.
        for end in range(number + 1, min(len(lines), number + _MOST_LINES) + 1):
            cells = " ".join(lines[number:end]).split("|")
            row = _fitted([cell.strip() for cell in cells], forms, read)
            if row or counts[end] >= bars or sum(counts[number:end]) > bars + _MOST_BARS:
                break
        if row:
            lines[number:end] = [row, *[""] * (end - number - 1)]
        elif lines[number].rstrip("| ").count("|") > bars:
            raise UserError(
                f"{path}, line {number + 1}: there are more cells than columns, and no telling "
                "which bars are part of a name or a comment"
            )


def with_separators(path: Path, text: str) -> str:
    """Return the text as if from `sacct -P`, with no bar in a cell. Lines keep their numbers."""
    lines = text.split("\n")
    if rulers := [line for line in lines[:100] if re.fullmatch(r"-+(?: -+)+ *", line)]:
        spans = [match.span() for match in re.finditer("-+", rulers[0])]
        return "\n".join(
            ""
            if line == rulers[0]
            else "|".join(re.sub('[|"]', " ", line[start:end]).strip() for start, end in spans)
            for line in lines
        )
    if not (header := _HEADER.search(text[:100_000])):
        return text
    _without_stray_bars(path, lines, text.count("\n", 0, header.start()))
    return "\n".join(lines).replace('"', "'")
