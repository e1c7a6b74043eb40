"""The CPU time of `plan` and `status` in a wide study, against that of importing the libraries.

`plan.py [TRIALS]`. It has the paper preset on 1,008 targets behind 144 servers, which are empty
directories.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from burstlab.design.creation import create_study
from burstlab.design.study import Study
from trials import BURSTLAB, show_over_libraries


def write_wide_study(folder: Path) -> None:
    path = create_study(folder, "paper")
    config = Study.open(folder).config.model_dump(mode="json")
    targets = [f"t{number}" for number in range(1008)]
    servers = {f"s{number}": targets[number::144] for number in range(144)}
    config["filesystem"] = {"path": "scratch", "directories": targets, "servers": servers}
    config["clients"]["nodes"] = 1008
    config["experiments"]["many_pairs"]["pairs"].append(1008)
    path.write_text(json.dumps(config, indent=1))


def cpu_s(command: str, study: Path) -> float:
    """`plan` prints all of its answer before it refuses one that is over the budget."""
    variables, before = os.environ | {"OPENBLAS_NUM_THREADS": "1"}, sum(os.times()[2:4])
    done = subprocess.run([*BURSTLAB, command, study], capture_output=True, env=variables)
    if done.returncode and b"Node-hours:" not in done.stdout:
        sys.exit(done.stderr.decode())
    return sum(os.times()[2:4]) - before


def main(trials: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_wide_study(wide := Path(folder, "wide"))
        studies = {"1,008 targets": wide}
        show_over_libraries(
            lambda: {
                f"{command}, {name}": cpu_s(command, study)
                for name, study in studies.items()
                for command in ("plan", "status")
            },
            trials,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
