"""The CPU time of commands on a study of two pairs, against that of importing the libraries."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = "import snakemake.api, pandas, scipy.stats, h5py, matplotlib.pyplot"
CONFIG = {
    "filesystem": {"path": "scratch", "directories": ["a", "b"], "servers": {"s": ["a", "b"]}},
    "clients": {"nodes": 2},
    "runs": 1,
    "rounds": 2,
    "container": "never",
    "experiments": {"many_pairs": {"pairs": [2], "burst_size": "64K"}},
}


def cpu_s(*words):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-P", *words], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def ratios(study):
    for name in ("results", "work", ".snakemake"):
        shutil.rmtree(study / name, ignore_errors=True)
    commands = {
        "--help": ["--help"],
        "plan": ["plan", study],
        "status": ["status", study],
        "analyse": ["analyse", study],
        "analyse, with nothing to do": ["analyse", study],
    }
    before = cpu_s("-c", LIBRARIES)
    seconds = {name: cpu_s("-m", "burstlab", *words) for name, words in commands.items()}
    libraries_s = (before + cpu_s("-c", LIBRARIES)) / 2
    return {name: each / libraries_s for name, each in seconds.items()}


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(CONFIG))
        cpu_s("-m", "burstlab", "run", folder, "--", "--until", "collect")
        rounds = [ratios(Path(folder)) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5)]
    for name in rounds[0]:
        own = [each[name] for each in rounds]
        print(f"{name}: {statistics.median(own):.2f} times ({min(own):.2f} to {max(own):.2f})")
