"""How long telemetry takes: importing a day of LMT, and the features of a year of daily probes.

The data is synthetic, with a sample every five seconds. The year is that day's, moved in time.

    .venv/bin/python benchmarks/telemetry.py [OSTS] [DAYS]
"""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from burstlab.telemetry.archive import Archive
from burstlab.telemetry.features import features
from burstlab.telemetry.series import Series
from support.telemetry import T0, imported, lmt

DAY_S, PROBES = 86400, 8


def moved(series: Series, seconds: float) -> Series:
    samples = series.samples.copy()
    samples["time"] += seconds
    return replace(series, samples=samples)


def main(osts: int = 24, days: int = 365) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        extract = lmt(folder / "day.sqlite3", range(T0, T0 + DAY_S, 5), osts=osts)
        began = time.process_time()
        (day,) = imported(folder, extract, timezone="UTC")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"import of a day, {osts} OSTs: {time.process_time() - began:.1f} s, {peak:.0f} MiB")
        archive = Archive(folder / "study", "fs", print)
        for number in range(1, days):
            archive.add([moved(series, number * DAY_S) for series in day], {})
        starts = [
            T0 + n * DAY_S + 7202 + 100 * probe for n in range(days) for probe in range(PROBES)
        ]
        spans = pd.DataFrame({"system": "fs", "start": starts, "bytes": 1000})
        began = time.process_time()
        vectors = features(folder / "study", spans.assign(end=spans["start"] + 90), print)
        known = vectors["coverage_bandwidth"].count()
        print(
            f"features of {len(spans)} spans ({known} known): {time.process_time() - began:.1f} s"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
