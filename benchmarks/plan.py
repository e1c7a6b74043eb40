"""How long `burstlab plan` takes for the paper preset on 1,008 targets behind 144 servers.

The targets are empty directories.

    .venv/bin/python benchmarks/plan.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from burstlab.design.creation import create_study
from burstlab.design.study import Study


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = create_study(Path(folder), "paper")
        config = Study.open(Path(folder)).config.model_dump(mode="json")
        targets = [f"t{number}" for number in range(1008)]
        servers = {f"s{number}": targets[number::144] for number in range(144)}
        config["filesystem"] = {"path": "scratch", "directories": targets, "servers": servers}
        config["clients"]["nodes"] = 1008
        config["experiments"]["many_pairs"]["pairs"].append(1008)
        path.write_text(json.dumps(config, indent=1))
        times = []
        for _ in range(5):
            began = time.monotonic()
            command = [sys.executable, "-P", "-m", "burstlab", "plan", folder]
            printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            times.append(time.monotonic() - began)
        print(printed[printed.index("Jobs:") :])
        print(f"plan: {statistics.median(times):.1f} s (median of 5)")


if __name__ == "__main__":
    main()
