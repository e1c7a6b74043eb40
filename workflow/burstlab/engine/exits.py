"""Ending Snakemake with one message, in place of a traceback through its own code."""

import contextlib
import sys
from collections.abc import Iterator

from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX


@contextlib.contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None
