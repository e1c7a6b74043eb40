"""Printing. Names and paths are shown as they are: no markup, and no wrapping inside them."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from burstlab.base.messages import NOTE_PREFIX

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    err.print(NOTE_PREFIX + message)


def progress_bar() -> Progress:
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    hidden = not err.is_terminal
    # It is seldom redrawn, since a local probe should have the cores to itself.
    return Progress(*columns, console=err, transient=True, disable=hidden, refresh_per_second=1)


def new_table(first: str, *numbers: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(first, no_wrap=True)
    for heading in numbers:
        table.add_column(heading, justify="right", overflow="fold")
    return table
