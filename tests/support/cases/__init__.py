"""SYNTHETIC studies whose right answers are known. `benchmarks/rates.py` counts the wrong ones.

Each module here that has `CASES` adds its cases to that script, and a seed of each to the tests.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from burstlab.ledger import topologies
from support.pair_tables import Results, import_table
from support.workflow import run_rules


@dataclass(frozen=True)
class Case:
    table: Callable
    """Gives the pair table of a seed."""
    rules: tuple[str, ...]
    right: Callable
    """Whether `Results` give the whole right answer."""
    wrong: Callable
    """Whether they give a confident wrong one."""
    topology: str = ""

    def analysed(self, folder, seed):
        import_table(folder, self.table(seed))
        if self.topology:
            topologies.keep(folder, topologies.GIVEN, self.topology.encode())
        run_rules(folder, *self.rules)
        return Results(folder)


def all_cases():
    names = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    modules = map(importlib.import_module, names)
    return {name: case for module in modules for name, case in getattr(module, "CASES", {}).items()}
