"""The CPU time of `plan` and `status` in large studies, against that of importing the libraries.

`plan.py [TRIALS [RUNS]]`. One study has the paper preset on 1,008 targets behind 144 servers, which
are empty directories. The other has the daily preset, and by default 1,100 SYNTHETIC runs.
"""

import json
import os
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from burstlab.design.creation import create_study
from burstlab.design.study import Study

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.daily_study import daily_study, file_day
from support.studies import edit_config
from support.synthetic import Model
from trials import BURSTLAB, VARIABLES, show_over_libraries


def write_wide_study(folder: Path) -> None:
    path = create_study(folder, "paper")
    config = Study.open(folder).config.model_dump(mode="json")
    targets = [f"t{number}" for number in range(1008)]
    servers = {f"s{number}": targets[number::144] for number in range(144)}
    config["filesystem"] = {"path": "scratch", "directories": targets, "servers": servers}
    config["clients"]["nodes"] = 1008
    config["experiments"]["many_pairs"]["pairs"].append(1008)
    path.write_text(json.dumps(config, indent=1))


def write_long_study(folder: Path, runs: int) -> None:
    study, model = daily_study(folder), Model(servers=1)
    days = runs // len(study.designs)
    for day in range(days):
        file_day(study, date.today() - timedelta(days - day), model, day + 1)
    edit_config(folder, filesystem={"path": str(folder), "name": "SYNTHETIC"})
    cpu_s("status", folder)  # The first command verifies every run file.


def cpu_s(command: str, study: Path) -> float:
    """`plan` prints all of its answer before it refuses one that is over the budget."""
    before = sum(os.times()[2:4])
    done = subprocess.run([*BURSTLAB, command, study], capture_output=True, env=VARIABLES)
    if done.returncode and b"Node-hours:" not in done.stdout:
        sys.exit(done.stderr.decode())
    return sum(os.times()[2:4]) - before


def main(trials: int = 5, runs: int = 1100) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_wide_study(wide := Path(folder, "wide"))
        write_long_study(long := Path(folder, "long"), runs)
        studies = {"1,008 targets": wide, f"{runs:,} runs": long}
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
