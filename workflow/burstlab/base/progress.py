"""How far long work has got, and the time left.

A terminal gets one line that is redrawn, and gone afterwards. A log gets a plain line now and then,
and none for quick work. There is no thread, so the work may fork.
"""

import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from datetime import timedelta
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

from burstlab.base.messages import note_aside
from burstlab.base.units import KIB, format_duration, format_size

T = TypeVar("T")
BYTES = "bytes"
"""As a unit, it has the counts shown as sizes."""
_REDRAW_S = 0.5
_FIRST_LINE_S, _LONGEST_PAUSE_S = 30, 900
_LEAST_S, _LEAST_STEPS = 3, 4
_STEADY = 1.5
_MOST_MARKS = 512
_FILE_BYTES = 32 * KIB
"""Opening a file is taken to cost as much as this much of its content."""
_hiding = 0


def roughly(seconds: float) -> str:
    """Return such as `about 3 min`, with no more digits than a forecast deserves."""
    if seconds < 100:
        seconds = max(5 * round(seconds / 5), 5)
    return f"about {format_duration(seconds)}"


class Pace:
    """Forecasts the time left from the pace so far, as long as that is steady."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, float]] = deque()

    def mark(self, now: float, done: float) -> None:
        """The first mark should follow some work, since starting up tells nothing of the rest."""
        if not self._marks or done > self._marks[-1][1]:
            if len(self._marks) >= _MOST_MARKS:
                self._marks = deque(list(self._marks)[::2])
            self._marks.append((now, done))

    def left_s(self, now: float, total: float) -> float | None:
        """Return None if it is too early to tell, if the pace has changed, or if work stalls."""
        if len(self._marks) <= _LEAST_STEPS:
            return None
        (began, first), (latest, done) = self._marks[0], self._marks[-1]
        inner = list(self._marks)[1:-1]
        middle, half = min(inner, key=lambda mark: abs(mark[0] - (began + latest) / 2))
        if latest - began < _LEAST_S or done >= total:
            return None
        early, late = (middle - began) / (half - first), (latest - middle) / (done - half)
        left = (total - done) * (latest - began) / (done - first)
        waited, usual_wait = now - latest, (latest - began) / (len(self._marks) - 1)
        stalls = waited > max(3 * usual_wait, _LEAST_S) or waited > left + _LEAST_S
        if stalls or max(early, late) > _STEADY * min(early, late):
            return None
        return max(left - waited, 0)


class Meter:
    """Counts work, and shows the count. `meter` makes one."""

    def __init__(
        self,
        what: str,
        total: float | None,
        unit: str,
        even: bool,
        show: Callable[["Meter"], None],
    ) -> None:
        self.what, self.total, self.done = what, total, 0.0
        self.remark = ""
        """Shown after the count, in place of a forecast from the pace."""
        self.share: float | None = None
        """Of the work that is done, where the count does not tell."""
        self._unit, self._even, self._show = unit, even, show
        self._pace, self._shown_at = Pace(), -float("inf")

    def advance(self, amount: float = 1) -> None:
        self.update(self.done + amount)

    def update(self, done: float) -> None:
        """Set the count. It is cheap enough to call for every row."""
        self.done = done
        if (now := time.monotonic()) - self._shown_at >= _REDRAW_S:
            self._shown_at = now
            if done:
                self._pace.mark(now, self.share or done)
            self._show(self)

    def count(self) -> str:
        """Return such as `3 of 20 files`."""
        numbers = [self.done, self.total] if self.total else [self.done]
        if not (self.done or self.total):
            return ""
        if self._unit == BYTES:
            return " of ".join(map(format_size, numbers))
        return " of ".join(f"{number:,.0f}" for number in numbers) + f" {self._unit}"

    def words(self) -> str:
        remark = self.remark
        if self._even and self.total and not remark:
            left_s = self._pace.left_s(time.monotonic(), 1 if self.share else self.total)
            remark = "" if left_s is None else f"{roughly(left_s)} left"
        return ", ".join(filter(None, [self.count(), remark]))


def _is_hushed() -> bool:
    """`>/dev/null` is how a crontab asks to be mailed only about trouble."""
    with contextlib.suppress(OSError):
        return os.path.samestat(os.fstat(1), os.stat(os.devnull))  # noqa: PTH116
    return True


def _plain_lines() -> Callable[[Meter], None]:
    """Each pause is twice the one before, up to a quarter of an hour. Only news is told."""
    pause_s, told = _FIRST_LINE_S, ""
    due = time.monotonic() + pause_s

    def show(meter: Meter) -> None:
        nonlocal pause_s, due, told
        if time.monotonic() < due or (meter.total and meter.done >= meter.total) or _is_hushed():
            return
        if meter.count() and (news := f"{meter.what} {meter.done}") != told:
            note_aside(f"{meter.what[:1].lower()}{meter.what[1:]}: {meter.words()}")
            told, pause_s = news, min(2 * pause_s, _LONGEST_PAUSE_S)
            due = time.monotonic() + pause_s

    return show


@contextlib.contextmanager
def _one_line() -> Iterator[Callable[[Meter], None]]:
    # Imported only here, since steps and ranks have no terminal.
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table
    from rich.text import Text

    from burstlab.base.terminal import err

    # Output for a file or a pipe must not be drawn above the line instead.
    above, began, drawn = os.isatty(1), time.monotonic(), list[str]()
    with Live(console=err, transient=True, auto_refresh=False, redirect_stdout=above) as live:
        err.show_cursor()  # A command that is killed would leave it hidden.

        def show(meter: Meter) -> None:
            nonlocal drawn
            texts = [meter.what, str(timedelta(0, int(time.monotonic() - began))), meter.words()]
            if texts != drawn:  # Seldom, since a local probe should have the cores to itself.
                what, elapsed, words = map(Text, drawn := texts)
                line = Table.grid(*(Column(no_wrap=True) for _ in range(4)), padding=(0, 1))
                bar = ProgressBar(meter.total, meter.done, width=12) if meter.total else ""
                line.add_row(what, bar, elapsed, words)
                live.update(line, refresh=True)

        yield show


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """Show no meter that is made in the block."""
    global _hiding
    _hiding += 1
    try:
        yield
    finally:
        _hiding -= 1


@contextlib.contextmanager
def meter(what: str, total: float | None, unit: str, even: bool = True) -> Iterator[Meter]:
    """Show the progress of the block, as in `meter("Reading", size, BYTES)`.

    `unit` is a plural. Without a total, or if the units are not `even` in the time that they take,
    no time left is shown. Of nested meters only the outermost is.
    """
    if _hiding:
        yield Meter(what, total, unit, even, lambda _: None)
        return
    place = _one_line() if os.isatty(2) else contextlib.nullcontext(_plain_lines())
    with place as show, hidden():
        made = Meter(what, total, unit, even, show)
        made.update(0)
        yield made


def track(
    items: Iterable[T], total: int | None = None, *, what: str, unit: str, even: bool = True
) -> Generator[T, None, None]:
    """Yield the items, and count each as done when the next is asked for."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with meter(what, total, unit, even) as counting:
        for item in items:
            yield item
            counting.advance()


def _effort(file: Path | bytes) -> int:
    with contextlib.suppress(OSError):  # Whoever reads it will say why not.
        return _FILE_BYTES + (len(file) if isinstance(file, bytes) else file.stat().st_size)
    return _FILE_BYTES


def track_files(
    items: Sequence[T],
    what: str,
    file_of: Callable[[T], Path | bytes] = lambda path: Path(str(path)),
) -> Iterator[T]:
    """Like `track`, with the time left reckoned from the files' sizes."""
    ends = list(accumulate(_effort(file_of(item)) for item in items))
    with meter(what, len(items), "files") as counting:
        for item, end in zip(items, ends, strict=True):
            yield item
            counting.share = end / ends[-1]
            counting.advance()
