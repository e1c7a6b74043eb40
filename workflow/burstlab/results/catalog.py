"""The topics' tables by name."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from burstlab.base.plugins import topics

if TYPE_CHECKING:
    from burstlab.results.topic import Table


@cache
def declared_tables() -> dict[str, "Table"]:
    return {name: table for topic in topics() for name, table in topic.tables.items()}


def columns_of(table: str) -> list[str]:
    return list(declared_tables()[table].types)


def table_in(study: Path, name: str) -> Path:
    """Where a command finds a table. A step gets its paths from its rule."""
    return study / "results" / "tables" / f"{name}.csv"


@cache
def _types() -> dict[str, str]:
    return {name: kind for each in declared_tables().values() for name, kind in each.types.items()}


def text_columns(table: str) -> list[str]:
    """Those declared as text. A column that `table` does not declare is as in other tables."""
    own = declared_tables()[table].types if table in declared_tables() else {}
    return [name for name, kind in (_types() | own).items() if kind == "text"]
