"""The CPU time of commands on a study of two pairs, against that of importing the libraries.

`overhead.py [TRIALS]`
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from trials import BURSTLAB, cost, show_over_libraries

CONFIG = {
    "filesystem": {"path": "scratch", "directories": ["a", "b"], "servers": {"s": ["a", "b"]}},
    "clients": {"nodes": 2},
    "runs": 1,
    "rounds": 2,
    "container": "never",
    "experiments": {"many_pairs": {"pairs": [2], "burst_size": "64K"}},
}


def trial(study: Path) -> dict[str, float]:
    for name in ("results", "work", ".snakemake"):
        shutil.rmtree(study / name, ignore_errors=True)
    commands = {
        "analyse": ["analyse", study],
        "analyse, with nothing to do": ["analyse", study],
        "--help": ["--help"],
        "plan": ["plan", study],
        "status": ["status", study],
    }
    return {name: cost(*BURSTLAB, *words).cpu_s for name, words in commands.items()}


def main(trials: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(CONFIG))
        cost(*BURSTLAB, "run", folder, "--", "--until", "collect", "--quiet", "all")
        show_over_libraries(lambda: trial(Path(folder)), trials)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
