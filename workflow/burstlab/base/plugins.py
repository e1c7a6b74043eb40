"""Finding the topics. A new folder under `topics/` needs no entry anywhere else."""

import importlib
import pkgutil
from functools import cache
from typing import TYPE_CHECKING

from burstlab.base.project import PACKAGE

if TYPE_CHECKING:
    from burstlab.results.topic import Topic


@cache
def topics() -> "list[Topic]":
    """Every topic in the report's order, and `bursts`, which declares its tables likewise."""
    folders = pkgutil.iter_modules([str(PACKAGE / "topics")], "burstlab.topics.")
    packages = ["burstlab.bursts", *(folder.name for folder in folders)]
    declared = (importlib.import_module(package).TOPIC for package in packages)
    return sorted(declared, key=lambda topic: topic.order)
