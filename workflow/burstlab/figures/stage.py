"""An optional part of the workflow and the report, as the Snakefile sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from burstlab.figures.catalog import Entry


class CarnsEntry(Entry):
    @property
    def authors(self) -> str:
        return "Carns et al."


@dataclass(frozen=True)
class Stage:
    name: str
    """Of its rule file and its template, and what its figures need."""
    section: str
    kept_files: Callable[[Path], list[str]]
    tables: dict[str, str]
    figures: tuple[Entry, ...]
    findings: tuple[str, ...] = ()
