"""Snakemake, as the `burstlab` command starts it."""

import contextlib
import os
import sys

from burstlab.base.startup import relax_gc, without_gc
from burstlab.engine import variables
from burstlab.engine.passed_on import limit_to_measuring
from burstlab.engine.warm import kept_warm


def _snakemake() -> int:
    with without_gc():
        from snakemake.cli import args_to_api, parse_args

        parser, options = parse_args(sys.argv[1:])
    if os.environ.get(variables.PHASE) == "measure":
        limit_to_measuring(options)
    # Under a limit, each finished job leaves a timer that stats all waiting jobs' inputs every
    # second from then on. Snakemake's own limit, of 100 jobs a second, protects nothing here.
    if vars(options.max_jobs_per_timespan) == {"max_jobs": 100, "timespan": 1}:
        options.max_jobs_per_timespan = None
    return 0 if args_to_api(options, parser) else 1


def main() -> int:
    with kept_warm() if os.environ.pop(variables.WARM_UP, "") else contextlib.nullcontext():
        return _snakemake()


if __name__ == "__main__":
    relax_gc()
    sys.exit(main())
