"""How long telemetry takes: importing a day of LMT, and the features of a year of daily probes.

The data is synthetic, with a sample every five seconds. The year is that day's, moved in time.

    .venv/bin/python benchmarks/telemetry.py [OSTS] [DAYS]
"""

import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from burstlab.base.units import format_size
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.features import features
from burstlab.telemetry.series import Series
from support.telemetry import T0, imported, lmt
from trials import own_peak_bytes, show_over_libraries

DAY_S, PROBES, TRIALS = 86400, 8, 3


def moved(series: Series, seconds: float) -> Series:
    samples = series.samples.copy()
    samples["time"] += seconds
    return replace(series, samples=samples)


def trial(extract: Path, days: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.process_time()
        (day,) = imported(folder, extract, timezone="UTC")
        import_s = time.process_time() - began
        archive = Archive(folder / "study", "fs", print)
        for number in range(1, days):
            archive.add([moved(series, number * DAY_S) for series in day], {})
        starts = [
            T0 + n * DAY_S + 7202 + 100 * probe for n in range(days) for probe in range(PROBES)
        ]
        spans = pd.DataFrame({"system": "fs", "start": starts, "bytes": 1000})
        began = time.process_time()
        vectors = features(folder / "study", spans.assign(end=spans["start"] + 90), print)
        features_s = time.process_time() - began
    assert vectors["coverage_bandwidth"].count() == len(spans)
    return {"Importing a day": import_s, f"The features of {days} days": features_s}


def main(osts: int = 24, days: int = 365) -> None:
    with tempfile.TemporaryDirectory() as name:
        extract = lmt(Path(name, "day.sqlite3"), range(T0, T0 + DAY_S, 5), osts=osts)
        show_over_libraries(partial(trial, extract, days), TRIALS)
    print(f"{osts} OSTs; at most {format_size(own_peak_bytes())} of memory")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
