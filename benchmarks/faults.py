"""Kill burstlab and fill its disks at random points, and check that the next command recovers.

    sudo .venv/bin/python benchmarks/faults.py [--trials N] [--seed N] [WORD...]

Each kind of trial whose name has one of the words runs N times, and imports, being cheap, five
times as often for each kind of file. A seed fixes where an import is stopped and how much room a
disk has; where a kill falls in a running probe also depends on the machine. Root is for mounting.
"""

import argparse
import sys
import tempfile
import traceback
from functools import cache, partial
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from soak import analyses, imports, probes


def kinds_of_trial(scratch, start=probes.run_without_analysis):
    """By name, a function of an empty folder and a `Random`, which says if the fault struck."""
    undisturbed_import = cache(lambda kind: imports.Import(kind, scratch / kind))
    undisturbed_analysis = cache(lambda: analyses.Analysis(scratch / "analysis"))
    ledger_points = cache(lambda: probes.ledger_points(scratch / "ledger"))

    def given(trial, prepare):
        return lambda folder, random: trial(prepare(), folder, random)

    return {
        **{
            f"import {kind}, {fault}": given(trial, partial(undisturbed_import, kind))
            for kind in imports.KINDS
            for fault, trial in (
                ("killed", imports.killed),
                ("disk full", imports.out_of_space),
                ("overtaken", imports.overtaken),
            )
        },
        "ranks killed": partial(probes.rank_killed, start),
        "ledger killed": given(probes.ledger_killed, ledger_points),
        "driver killed alone": partial(probes.driver_killed, probes.alone, start),
        "driver killed with groups": partial(probes.driver_killed, probes.with_its_groups, start),
        "driver killed with all": partial(probes.driver_killed, probes.with_all_it_started, start),
        "full under the probe": partial(probes.disk_filled, ["scratch"], start),
        "full under the study": partial(probes.disk_filled, ["study"], start),
        "full under both": partial(probes.disk_filled, ["study", "scratch"], start),
        "two drivers": partial(probes.two_drivers, start),
        "driver beside an import": partial(probes.import_beside_driver, start),
        "analysis killed": given(analyses.killed, undisturbed_analysis),
        "analysis, disk full": given(analyses.out_of_space, undisturbed_analysis),
    }


def soak(name, trial, seeds):
    """How many faults struck before the command had ended, and how many trials failed."""
    struck = failed = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            try:
                struck += trial(Path(folder), Random(f"{name} {seed}"))
            except Exception:
                failed += 1
                print(f"FAILED {name}, seed {seed}: {traceback.format_exc(-2)}", file=sys.stderr)
    return struck, failed


def main(scratch):
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), []
    print(f"{'':<32}{'trials':>8}{'struck':>8}{'failed':>8}", flush=True)
    for name, trial in kinds_of_trial(scratch).items():
        if any(word in name for word in options.words):
            count = options.trials * (5 if name.startswith("import") else 1)
            rows.append((count, *soak(name, trial, range(options.seed, options.seed + count))))
            print(f"{name:<32}" + "".join(f"{it:8}" for it in rows[-1]), flush=True)
    if not rows:
        sys.exit("no kind of trial has such a word in its name")
    print(f"{'all':<32}" + "".join(f"{sum(it):8}" for it in zip(*rows, strict=True)))
    if any(failed for *_, failed in rows):
        sys.exit("missed the goal: no trial fails")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
