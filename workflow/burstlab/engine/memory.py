"""Keeping the steps that run side by side within one amount of memory, whatever the cores."""

import os
from collections.abc import Iterable
from typing import Any

RESOURCE = "working_mb"
MOST_MB = 1600
"""With Snakemake and the libraries, that is 2 GiB. A step that needs more runs alone."""
_LEAST_MB, _TIMES_ITS_INPUTS = 100, 2


def working_mb(wildcards: Any, input: Iterable[str]) -> int:
    """Estimate what a step adds to the libraries. `mem_mb` is what a batch job asks for, and is
    too generous to share one machine by."""
    size = sum(map(os.path.getsize, filter(os.path.isfile, input)))
    return _LEAST_MB + (_TIMES_ITS_INPUTS * size >> 20)


def share_memory(workflow: Any, rules: Iterable[Any]) -> None:
    """Make these rules draw on the resource. `--resources` may give another amount of it."""
    if RESOURCE not in workflow.global_resources:
        workflow.register_resource(RESOURCE, MOST_MB)
    for rule in rules:
        rule.resources[RESOURCE] = working_mb
