"""`python -m burstlab.engine.step STUDY RECIPE --NAME PATH...`, as the rules call it."""

import os
import sys

from burstlab.engine.delegate import delegate

# Most steps are handed on at once, so the rest is imported only if this one is not.
if sys.argv[1] != "--warm" and (code := delegate(sys.argv[1:])) is not None:
    sys.exit(code)
else:
    from burstlab.base.startup import relax_gc
    from burstlab.engine.perform import perform
    from burstlab.engine.warm import serve

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Steps are short, and run side by side.
    relax_gc()
    if sys.argv[1] == "--warm":
        serve(int(sys.argv[2]), perform)
    else:
        sys.exit(perform(sys.argv[1:]))
