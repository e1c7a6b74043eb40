"""A stand-in application: `writer.py PATH BYTES OUTPUTS [FLAG...]`, once per rank.

PATH may hold {rank} and {number}. It knows nothing of burstlab.
"""

import os
import sys
import time
from pathlib import Path

path, size, outputs, *flags = sys.argv[1:]
rank, size = int(os.environ["PMI_RANK"]), int(size)
for number in range(int(outputs)):
    if "die" in flags and number == 1:
        sys.exit("fatal: the solver diverged")
    if "hang" in flags and number == 1:
        Path(os.environ["MARKER"]).touch()
        time.sleep(600)
    name = path.format(rank=rank, number=number)
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT)
    os.pwrite(descriptor, os.urandom(size // 2), rank * size * ("regions" in flags))
    time.sleep(0.6 * ("dawdle" in flags))
    os.pwrite(descriptor, os.urandom(size // 2), rank * size * ("regions" in flags) + size // 2)
    if "fsync" in flags:
        os.fsync(descriptor)
    os.close(descriptor)
