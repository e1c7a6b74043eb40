"""What the methods are written from: the study's tables and provenance, and nothing else."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import listed, some_of
from burstlab.formats.plan import IMPORTED, SYNTHETIC
from burstlab.results.pseudonyms import Names
from burstlab.results.tables import read_table

_INSTANCE_COLUMNS = (
    *("experiment", "job", "round", "role", "backend", "system", "status", "counted", "cached"),
    *("direction", "interface", "aggregation", "direct", "clients", "writers", "burst_bytes"),
    *("bytes", "stripe_count", "default_layout", "shared_hosts", "shared_device"),
    *("placed_as_asked", "half_seen", "setting"),
)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~$]")
_MOST_NAMED = 8


@dataclass(frozen=True)
class Evidence:
    paths: dict[str, Path]
    provenance: dict[str, Any]
    analysis: dict[str, Any]
    """The config's section."""
    joined_names: dict[str, str]
    names: Names
    folder_name: str = ""
    """What the file system is called, if only after the study's folder."""

    def table(self, name: str, *columns: str) -> pd.DataFrame:
        """Read some columns of a table, or all. One that the study lacks has no rows."""
        if name not in self.paths:
            return pd.DataFrame(columns=list(columns))
        return read_table(self.paths[name], columns or None)

    def has(self, name: str, column: str = "") -> bool:
        """Whether the table has rows, or any value in a column."""
        if column:
            return bool(self.table(name, column)[column].notna().any())
        if name not in self.paths:
            return False
        with self.paths[name].open("rb") as file:
            return bool(file.readline() and file.readline())

    @cached_property
    def runs(self) -> pd.DataFrame:
        runs = self.table("runs")
        return runs.assign(imported=runs["design"].isin([IMPORTED, SYNTHETIC]))

    @cached_property
    def instances(self) -> pd.DataFrame:
        rows = self.table("instances", *_INSTANCE_COLUMNS)
        imported = self.runs[self.runs["imported"]].set_index(["experiment", "job"]).index
        return rows.assign(imported=rows.set_index(["experiment", "job"]).index.isin(imported))

    def plain(self, text: object) -> str:
        """Return a user's text without names that can be hidden, and without Markdown's marks."""
        return _MARKUP.sub(r"\\\g<0>", " ".join(self.names.text(str(text)).split()))

    def some(self, names: Iterable[object]) -> str:
        own = sorted({self.plain(name) for name in names})
        return listed(own) if len(own) <= _MOST_NAMED else some_of(own, _MOST_NAMED)

    def systems(self, names: Iterable[str]) -> str:
        """Return such as `the file system scratch`. A path or folder tells a reader nothing."""
        own = {name for name in names if isinstance(name, str)}
        if any("/" in name for name in own) or own <= {self.folder_name}:
            return "one file system" if len(own) < 2 else f"{len(own)} file systems"
        return f"the file system{'s' if len(own) > 1 else ''} {self.some(own)}"


def period(starts: pd.Series, ends: pd.Series | None = None) -> str:
    """Return such as `from 2026-03-01 to 2026-03-09`, from times in ISO 8601."""
    if starts.dropna().empty:
        return "at unknown times"
    first, last = starts.dropna().min()[:10], (starts if ends is None else ends).dropna().max()[:10]
    return f"on {first}" if first == last else f"from {first} to {last}"


def percent(share: float) -> str:
    """Return a setting as it was given, without rounding."""
    return f"{100 * share:g} %"


def sentences(*parts: object) -> str:
    """Join those that there are."""
    return " ".join(part for part in parts if isinstance(part, str) and part)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
