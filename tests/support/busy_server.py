"""`busy_server.py TARGET OTHER...` prints SYNTHETIC job_stats, in which job 4711 loads TARGET."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.job_stats import Work, listing
from support.telemetry import T0

if __name__ == "__main__":
    now = time.time() - T0
    work = Work("4711", now // 86400 * 86400 - 86400, now, write=50 << 20, target=sys.argv[1])
    print("".join(listing([work], now, target=target) for target in sys.argv[1:]))
