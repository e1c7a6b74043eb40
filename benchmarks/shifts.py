"""How often `regression` is wrong, and how soon it finds a fall, on synthetic histories.

`shifts.py [SEEDS]`. Seeds 0 to 99, or as many as given; a quarter of them for each fall.
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.histories import NOISES, day, declining, history, judge

STEADY = {
    "1 probe, 365 days": (1, 365),
    "8 probes, 365 days": (8, 365),
    "8 probes, 60 days": (8, 60),
}
FALLS = {
    "35 % on day 200": (365, 200, 0.65),
    "20 % on day 200": (365, 200, 0.8),
    "35 %, 7 days ago": (365, 358, 0.65),
    "35 %, 14 days ago": (365, 351, 0.65),
    "35 %, 14 days ago, after 30 days": (44, 30, 0.65),
}
DECLINES = {
    "40 % over all of 11 weeks": (77, 0, 77, 0.6),
    "40 % over 11 weeks, from day 150 of 365": (365, 150, 227, 0.6),
    "20 % over all of a year": (365, 0, 365, 0.8),
}


def verdicts(seeds: range, **shape: object) -> str:
    counts = Counter(judge(history(seed, **shape))[1].verdict for seed in seeds)
    return " / ".join(str(counts[verdict]) for verdict in ("yes", "no", "unknown"))


def finds(seeds: range, kind: str, days: int, first: int, ratio: float) -> tuple[str, Counter[str]]:
    """One of 8 probes falls. Also how often the interval and the range of dates hold the truth."""
    tally: Counter[str] = Counter()
    for seed in seeds:
        changes, finding = judge(history(seed, days, 8, [(first, ratio)], kind))
        tally["no"] += finding.verdict == "no"
        for fall in changes.query("regression and probe == 'probe0'")[-1:].itertuples():
            tally["found"] += 1
            tally["gradual"] += fall.gradual
            tally["dated"] += day(first - 3) <= fall.start[:10] <= day(first + 3)
            tally["tied"] += fall.provenance_change == "kernel: 5.14 -> 5.15"
            tally["size held"] += fall.ratio_low <= ratio <= fall.ratio_high
            tally["date held"] += fall.earliest[:10] <= day(first) <= fall.latest[:10]
    return " / ".join(str(tally[name]) for name in ("found", "dated", "tied")), tally


def finds_decline(seeds: range, kind: str, days: int, first: int, last: int, ratio: float) -> str:
    """One of 2 probes declines."""
    tally: Counter[str] = Counter()
    for seed in seeds:
        changes, finding = judge(declining(history(seed, days, 2, kind=kind), first, last, ratio))
        tally["found"] += finding.verdict == "yes"
        for fall in changes.query("gradual and probe == 'probe0'")[:1].itertuples():
            tally["gradual"] += 1
            tally["size held"] += fall.ratio_low <= ratio <= fall.ratio_high
    return " / ".join(str(tally[name]) for name in ("found", "gradual", "size held"))


def main(seeds: range) -> None:
    print(f"| No shift: yes / no / unknown | {' | '.join(NOISES)} |")
    for name, (probes, days) in STEADY.items():
        cells = [verdicts(seeds, probes=probes, days=days, kind=kind) for kind in NOISES]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"| A fall: found / within 3 days / tied to the kernel | {' | '.join(NOISES)} |")
    total: Counter[str] = Counter()
    for name, fall in FALLS.items():
        cells, tallies = zip(
            *(finds(seeds[: len(seeds) // 4], kind, *fall) for kind in NOISES), strict=True
        )
        total = sum(tallies, total)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(
        f"Of {total['found']:,} found, the interval held the size in {total['size held']:,} and "
        f"the range held the date in {total['date held']:,}. Called gradual: {total['gradual']}. "
        f"Verdicts of no: {total['no']}."
    )
    print(f"| A decline: found / as gradual / with its size | {' | '.join(NOISES)} |")
    for name, decline in DECLINES.items():
        cells = [finds_decline(seeds[: len(seeds) // 4], kind, *decline) for kind in NOISES]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(range(int(sys.argv[1]) if sys.argv[1:] else 100))
