"""Table I of Carns et al. 2011: the bandwidth from a Darshan log against IOR's own.

`darshan_ior.py LIBDARSHAN [TRIALS]`, with `ior` and `mpiexec` on PATH. The library has to be built
for that MPI, with `--with-log-path-by-env=DARSHAN_LOGPATH`.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.workflow import run_rules, table_of

IOR = ["ior", "-k", "-e", "--posix.odirect", "-t", "4m", "-b", "256m"]


def measure(folder: Path, library: str, trials: int) -> None:
    environment = os.environ | {"DARSHAN_LOGPATH": str(folder), "TZ": "UTC"}
    launch = ["mpiexec", "-n", "2", "env", f"LD_PRELOAD={library}", *IOR]
    for number, (trial, own, flag) in enumerate(product(range(trials), (0, 1), ("-w", "-r"))):
        options = [flag, *["-F"] * own, "-o", str(folder / f"data-{trial}-{own}")]
        output = subprocess.check_output([*launch, *options], env=environment)
        (folder / f"{number}.txt").write_bytes(output)
        for path in folder.glob("data-*") if flag == "-r" else ():
            path.unlink()
        time.sleep(2)  # IOR gives its start only to the second.


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder, study = Path(scratch), Path(scratch, "study")
        measure(folder, sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 5)
        for kind, pattern in (("ior", "*.txt"), ("darshan", "*.darshan")):
            command = [sys.executable, "-P", "-m", "burstlab", "import", kind, study]
            subprocess.run(
                [*command, *folder.glob(pattern)], check=True, env=os.environ | {"TZ": "UTC"}
            )
        run_rules(study, "darshan_estimates")
        table = table_of(study, "job_estimates")
    table[["IOR", "log"]] = table[["measured_bytes_per_s", "estimated_bytes_per_s"]] / 2**20
    groups = table.groupby(["shared", "direction"])
    errors = groups["error"].agg(["size", "median", "min", "max"])
    print(groups[["IOR", "log"]].median().round().join(errors.round(4)).to_string())
