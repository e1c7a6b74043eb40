"""`python -m burstlab.engine.step STUDY RECIPE --NAME PATH...`, as the rules call it."""

import os
import sys

from burstlab.base.startup import relax_gc
from burstlab.engine.perform import perform

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Steps are short, and run side by side.
    relax_gc()
    sys.exit(perform(sys.argv[1:]))
