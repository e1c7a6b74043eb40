"""Snakemake, as the `burstlab` command starts it."""

import runpy

from burstlab.startup import hurry

hurry()
runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
