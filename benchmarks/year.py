"""From `measurements/` to the report, for a SYNTHETIC year of pairs and for several such years.

    year.py [YEARS] [TRIALS] [FOLDER]     10 years (18 million pairs) and one trial by default

The studies are written once, and kept in FOLDER if there is one. YEARS may be a fraction.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from burstlab.base.units import GIB
from burstlab.formats.runfile import open_hdf5
from trials import BURSTLAB, Cost, cost, in_turn, libraries_s, ratios, spread

RUNS_A_YEAR = 204
TITAN = ["--nodes", "18688", "--fault", "targets,nodes,server,nights,dense"]


def simulated(folder: Path, years: float) -> Path:
    if not (study := folder / f"years-{years:g}").exists():
        length = "--runs", round(years * RUNS_A_YEAR), "--days", years * 365
        cost(*BURSTLAB, "simulate", study, *TITAN, *length)
    return study


def analyse(study: Path) -> Cost:
    """From nothing but the config and the measurements, so every file is verified anew."""
    for name in ("work", "results", ".snakemake"):
        shutil.rmtree(study / name, ignore_errors=True)
    return cost(*BURSTLAB, "analyse", study, memory=True)


def main(years: float, trials: int, folder: Path) -> None:
    studies = [simulated(folder, length) for length in (years / 10, years)]
    calls = {study.name: partial(analyse, study) for study in studies}
    results = in_turn(calls | {"libraries": lambda: Cost(0, libraries_s(), 0)}, trials)
    cpu_s, pairs = {name: [each.cpu_s for each in own] for name, own in results.items()}, []
    for study in studies:
        with open_hdf5(study / "results/pairs.h5") as file:
            pairs.append(len(file["pairs/seconds"]))
            print(f"{pairs[-1]:,} SYNTHETIC pairs in {len(file['attempts/job']):,} run files")
        own, memory = cpu_s[study.name], [each.memory_bytes / GIB for each in results[study.name]]
        print(f"  CPU time: {spread(ratios(own, cpu_s['libraries']), '.0f')} times the libraries")
        print(f"  seconds of CPU: {spread(own, '.0f')}")
        print(f"  GiB in all processes, at most: {spread(memory)}")
    growth = spread(ratios(*(cpu_s[study.name] for study in reversed(studies))), ".1f")
    print(f"{pairs[1] / pairs[0]:.1f} times the pairs take {growth} times the CPU time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        given = [*sys.argv[1:], *["10", "1", scratch][len(sys.argv[1:]) :]]
        main(float(given[0]), int(given[1]), Path(given[2]))
