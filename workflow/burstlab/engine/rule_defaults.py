"""The environment and the memory that the analysis' rules declare."""

from typing import Any

from burstlab.base.project import ROOT

ENVIRONMENT = str(ROOT / "envs" / "analysis.yaml")
"""Used under `--software-deployment-method conda`. Otherwise steps run in Snakemake's Python."""


def memory_mb(wildcards: Any, input: Any) -> int:
    """Room for the libraries, and for the inputs as frames."""
    return 1000 + int(4 * input.size_mb)
