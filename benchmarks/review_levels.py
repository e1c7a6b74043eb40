"""How often a review's verdict on a level is wrong, on synthetic histories of one result a day.

`review_levels.py [SEEDS]`. Seeds 0 to 499, or as many as given.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
import pandas as pd

from burstlab.review.levels import Level, verdict_on
from burstlab.review.medians import Median, median_of, ratio_of
from support.histories import noise, streaks

Noise = Callable[[np.random.Generator, int], np.ndarray]
NOISES: dict[str, Noise] = {
    "dips": partial(noise, kind="dips"),
    "lingering dips": partial(noise, kind="lingering"),
    "streaks, 0.5": partial(streaks, correlation=0.5),
    "streaks, 0.8": partial(streaks, correlation=0.8),
    "streaks, 0.95": partial(streaks, correlation=0.95),
}
DAYS = (10, 14, 30, 91)
PRACTICAL_SIZE, FALL = 0.1, 0.7


def ratio_in(seed: int, make: Noise, days: int) -> Median:
    periods = make(np.random.default_rng(seed), 2 * days).reshape(2, -1)
    before, now = (median_of(pd.Series(rates), pd.Series(range(days))) for rates in periods)
    return ratio_of(now, before)


def cell(seeds: range, make: Noise, days: int) -> str:
    ratios = [ratio_in(seed, make, days) for seed in seeds]
    fallen = [Median(FALL * own.value, FALL * own.low, FALL * own.high) for own in ratios]
    counts = [sum(own.low > 1 or own.high < 1 for own in ratios)]
    for own in (ratios, fallen):
        counts.append(sum(verdict_on(ratio, PRACTICAL_SIZE) == Level.LOWER for ratio in own))
    return "{:.1f} / {:.1f} / {:.0f}".format(*(100 * count / len(seeds) for count in counts))


def main(seeds: range) -> None:
    print("SYNTHETIC. Per cent of steady probes whose interval misses / that are called lower /")
    print(f"of probes that fell by {100 * (1 - FALL):.0f} % that are called lower\n")
    print("| Noise |", " | ".join(f"{days} days" for days in DAYS), "|")
    print("|---" * (len(DAYS) + 1) + "|")
    for name, make in NOISES.items():
        print(f"| {name} |", " | ".join(cell(seeds, make, days) for days in DAYS), "|", flush=True)


if __name__ == "__main__":
    main(range(int(sys.argv[1]) if sys.argv[1:] else 500))
