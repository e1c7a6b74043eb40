"""How often `status --alert` speaks in a healthy year, and how soon it tells of a fault.

    alerts.py healthy [FIRST:]END TARGETS      outages in simulated years of the daily preset
    alerts.py faults [FIRST:]END TARGETS       faults on day 30: told that day, once, and as over?
    alerts.py every [FIRST:]END TARGETS STEP   every kind of alert, looking every STEP days
    alerts.py tokio STEP [FOLDER]              the TOKIO year daily, with shifts every STEP days

The simulated days are those of `tests/support/watching.py`. No outage depends on later data, so
`healthy` counts them in one analysis of the whole year; the other three analyse anew for each look.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from burstlab.topics.history.filing import import_histories
from burstlab.topics.history.tokio import read_tokio, summary_files
from support.watching import Cron, changes_of, days, during, outages_of, verdicts_of
from support.workflow import run_rules, table_of
from tokio import DATA

DAY = 30
FAULTS = {
    "everything at a fifth": (0.2, "job >= 0", "SYNTHETIC is at"),
    "a target at a fifth": (0.2, "target == 17", "target OST0011 on"),
    "only its reads": (0.2, "target == 17 and setting == 1", "target OST0011 on"),
    "a server at a fifth": (0.2, "server == 3", "server oss03 on"),
    "one of two nodes at a fifth": (0.2, "node == 1", "node cn0001 on"),
    "a target fails": (0.0, "target == 17", "target OST0011 on"),
}


def show(counts: list[Counter[str]]) -> None:
    totals = np.array([count.total() for count in counts])
    print(f"{len(totals)} years: mean {totals.mean():.2f}, most {totals.max()}, ", end="")
    print(f"over two in {(totals > 2).sum()}; in all {dict(sum(counts, Counter()))}")


def healthy(seeds: range, targets: int) -> None:
    tables = (days(seed, targets=targets).outages() for seed in seeds)
    show([Counter(table.drop_duplicates("outage")["kind"]) for table in tables])


def faults(seeds: range, targets: int) -> None:
    for name, (factor, where, words) in FAULTS.items():
        told = once = 0
        for seed in seeds:
            history = days(seed, during(DAY, DAY, factor, where), targets=targets, jobs=32, nodes=2)
            lines = Cron().follow(history, range(DAY - 1, DAY + 2))
            that_day, after = lines.get(DAY, []), lines.get(DAY + 1, [])
            told += (named := any(words in line for line in that_day))
            once += named and len(that_day) == 1 and [line[:4] for line in after] == ["OVER"]
        print(
            f"{name}: told that day in {told} of {len(seeds)}; once, and over the next, in {once}"
        )


def every(seeds: range, targets: int, step: int) -> None:
    counts = []
    for seed in seeds:
        history, cron, count = days(seed, targets=targets), Cron(), Counter[str]()
        for day in range(364 % step, 365, step):
            known = history.until(day)
            tables = {"observations": known.observations, "outages": known.outages()}
            tables |= {"changes": changes_of(known.observations), **verdicts_of(known.bursts)}
            for line in cron.look(**tables):
                print(f"seed {seed}, day {day}: {line}", flush=True)
                count[line.partition(":")[0]] += 1
        count.pop("OVER", None)
        counts.append(count)
    show(counts)


def tokio(step: int, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sources = [read_tokio(path, print) for path in summary_files([folder])]
        import_histories(Path(scratch), sources, preset="tokio-year")
        run_rules(Path(scratch), "observations")
        observations = table_of(Path(scratch), "observations")
    dates, cron, count = observations["start"].str[:10], Cron(), Counter[tuple[str, str]]()
    systems = sorted(observations["system"].unique())
    for number, date in enumerate(dates.unique()):
        known = observations[dates <= date]
        if not (len(dates.unique()) - 1 - number) % step or not number:
            changes = changes_of(known)
        tables = {"outages": outages_of(known), "changes": changes}
        for line in cron.look(observations=known, **tables):
            print(f"{date}: {line}", flush=True)
            count[line.partition(":")[0], next((s for s in systems if s in line), "")] += 1
    print(pd.Series(count).unstack(fill_value=0))


if __name__ == "__main__":
    what, *words = sys.argv[1:] or [""]
    if what == "tokio" and words:
        tokio(int(words[0]), Path(words[1]) if words[1:] else DATA)
    elif what in ("healthy", "faults", "every") and len(words) == 2 + (what == "every"):
        globals()[what](range(*map(int, words[0].split(":"))), *map(int, words[1:]))
    else:
        sys.exit(__doc__)
