"""Snakemake, as the `burstlab` command starts it."""

import contextlib
import os
import sys

from burstlab.base.startup import relax_gc
from burstlab.engine import variables
from burstlab.engine.passed_on import limit_to_measuring
from burstlab.engine.warm import kept_warm


def main() -> int:
    from snakemake.cli import args_to_api, parse_args

    parser, options = parse_args(sys.argv[1:])
    if os.environ.get(variables.PHASE) == "measure":
        limit_to_measuring(options)
    return 0 if args_to_api(options, parser) else 1


if __name__ == "__main__":
    relax_gc()
    with kept_warm() if os.environ.pop(variables.WARM_UP, "") else contextlib.nullcontext():
        sys.exit(main())
