"""Snakemake, as the `burstlab` command starts it."""

import runpy

from burstlab.base.startup import hurry

hurry()
runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
