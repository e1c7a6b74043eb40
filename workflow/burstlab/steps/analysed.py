"""Record what the tables that alerts rest on were made from."""

from pathlib import Path
from typing import Any

from burstlab.topics.alerts.analysed import Analysed


def run(made_from: dict[str, Any], tables: list[str]) -> None:
    Analysed.of(Path.cwd(), made_from, tables).save(Path.cwd())
