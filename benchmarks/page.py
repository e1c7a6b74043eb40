"""The report's size and speed with 1,350 targets, 10,000 nodes and a year of jobs. SYNTHETIC.

    .venv/bin/python benchmarks/page.py [FOLDER]

A small simulated study gives the answers and the figures, and is kept in FOLDER if there is one.
The tables that grow with the machine and with time are then replaced by made-up ones of full size.
"""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.times import iso_times
from burstlab.base.units import DAY_S, MIB
from burstlab.report import page as page_step
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation.part_history import evidence_tables
from burstlab.topics.variation.score_file import Scores

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium, opened
from trials import BURSTLAB, cost, cpu_of, show_over_libraries

TARGETS, SERVERS, NODES, JOBS, SUSPECTS, TRIALS = 1350, 450, 10_000, 365, 40, 5
STARTS = 1.7e9 + DAY_S * np.arange(JOBS)
NAMES = {
    "target": np.array([f"OST{n:04x}" for n in range(TARGETS)]),
    "server": np.array([f"oss{n:03}" for n in range(SERVERS)]),
    "node": np.array([f"nid{n:05}" for n in range(NODES)]),
}
SERVER_OF = NAMES["server"][np.arange(TARGETS) % SERVERS]
SLOW = np.arange(SUSPECTS) * 31
SCROLL = "$('dialog').close(); $('#heat').scrollIntoView({block: 'center'})"
FILTER = """const box = $('#parts input'); box.value = 'nid09999';
box.dispatchEvent(new Event('input', {bubbles: true}))"""
STEPS = [
    ("From opening, to the first screen", "", ".map .cell.problem"),
    ("From opening, to a suspect's evidence", "$('.concerns a').click()", "dialog textarea"),
    ("Then its history, with the plots' library", "", "dialog .point"),
    ("The table of parts and the heat map", SCROLL, "#parts:has(#all-parts td):has(.hm image)"),
    ("Filtering that table", FILTER, "#all-parts tbody tr:only-child"),
]
# Playwright's own selectors would take longer than the page does.
DO_AND_WAIT = """async (shown) => {
  const $ = (selector) => document.querySelector(selector);
  %s;
  for (let turn = 0; !$(shown); turn++) {
    if (turn > 2000) throw new Error(`${shown} did not appear`);
    await new Promise((done) => setTimeout(done, 10));
  }
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""
random = np.random.default_rng(0)


def scores() -> Scores:
    """Every day, a job writes to and reads from every target, from nodes drawn at random."""
    block = np.repeat(np.arange(2 * JOBS), TARGETS)
    target = np.tile(np.arange(TARGETS), 2 * JOBS)
    nodes = np.concatenate([random.permutation(NODES)[:TARGETS] for _ in range(2 * JOBS)])
    rate = 300 * MIB * random.lognormal(0, 0.15, len(block)) * (1 - 0.3 * np.isin(target, SLOW))
    pairs = {"view": block % 2, "block": block, "job": block // 2, "target": target, "status": 0}
    pairs |= {"server": target % SERVERS, "node": nodes, "bytes_per_s": rate}
    parts = {f"{kind}s": pd.DataFrame({"name": names}) for kind, names in NAMES.items()}
    views = pd.DataFrame({"direction": ["write", "read"], "loaded": False})
    jobs = pd.DataFrame({"start": STARTS})
    return Scores(pd.DataFrame(pairs), jobs, **parts, views=views, loads=pd.DataFrame())


def grown(table: pd.DataFrame, rows: int) -> pd.DataFrame:
    """Rows drawn from the table, with their floats jittered so that they compress no better."""
    table = table.sample(rows, replace=True, random_state=0, ignore_index=True)
    fractions = [name for name in table.select_dtypes(float) if (table[name] % 1 > 0).any()]
    return table.assign(**{n: table[n] * random.lognormal(0, 0.05, rows) for n in fractions})


def over_the_year(table: pd.DataFrame, rows_a_job: int) -> pd.DataFrame:
    job = np.repeat(np.arange(JOBS), rows_a_job)
    times = {name: iso_times(pd.Series(STARTS[job])) for name in {"start", "end"} & {*table}}
    return grown(table, len(job)).assign(job=job.astype(str), **times)


def large_tables(folder: Path) -> dict[str, pd.DataFrame]:
    small = {path.stem: read_table(path) for path in folder.glob("*.csv")}
    parts = pd.concat(
        grown(small["components"].query("kind == 'target'"), len(names)).assign(
            kind=kind, name=names, server=SERVER_OF if kind == "target" else None
        )
        for kind, names in NAMES.items()
    )
    parts = parts.assign(verdict="normal", fullness=random.uniform(0.5, 0.7, len(parts)))
    of_reads = {f"read_{name}": parts[name] for name in parts if f"read_{name}" in parts}
    seen = iso_times(pd.Series(STARTS))
    suspects = pd.DataFrame({"rank": range(1, SUSPECTS + 1), "name": NAMES["target"][SLOW]})
    suspects = suspects.assign(kind="target", problem="slow", effect=-0.3, severity="act")
    suspects = suspects.assign(evidence="bandwidth is -30 % against its peers", direction="both")
    suspects = suspects.assign(first_seen=seen[0], last_seen=seen[JOBS - 1], next_step="Check it")
    suspects = suspects.reindex(columns=small["suspects"].columns)
    history, pairings = evidence_tables(scores(), suspects, 0.1)
    probes = pd.DataFrame(
        {"system": "SYNTHETIC", "probe": list("abcd"), "bytes_per_s": 2**33 + 0.5}
    )
    observations = over_the_year(probes.reindex(columns=small["observations"].columns), 4)
    targets = pd.DataFrame({"target": NAMES["target"], "server": SERVER_OF})
    return {
        "components": parts.assign(**of_reads),
        "suspects": suspects,
        "part_history": history,
        "pairings": pairings,
        "targets": targets.reindex(columns=small["targets"].columns),
        "observations": observations.drop(columns="job"),
        "target_history": over_the_year(small["target_history"], TARGETS),
        "time_series": over_the_year(small["time_series"], 100),
        "instances": over_the_year(small["instances"], 300),
        "runs": over_the_year(small["runs"], 9),
    }


def large_report(small: Path, study: Path) -> tuple[Path, Callable[[], None]]:
    """Return where the page goes, and the step that writes it."""
    results = shutil.copytree(small / "results", study / "results")
    for name, table in large_tables(results / "tables").items():
        write_table(results / f"tables/{name}.csv", table)
    (recipe,) = small.glob("work/recipes/report.*.json")
    settings = json.loads(recipe.read_text())["settings"]
    settings["with_data"].append("history")
    paths = {name: results / f"{name}.json" for name in ("findings", "provenance")}
    paths |= {"page": results / "report.html", "methods": results / "methods.md"}
    patterns = {"tables": "tables/*", "figures": "figures/*.png", "plotted": "figures/*.csv"}
    lists = {name: sorted(results.glob(pattern)) for name, pattern in patterns.items()}
    given = {"custom": [], **lists, **paths, **settings}
    return paths["page"], partial(page_step.run, study, **given)


def trial(browser, path: Path) -> dict[str, float]:
    steps = {}
    (blank := path.with_name("blank.html")).write_text("")
    with opened(browser, blank) as page:
        began = time.monotonic()
        page.goto(path.as_uri())
        for name, action, shown in STEPS:
            if not name.startswith("From opening"):
                began = time.monotonic()
            page.evaluate(DO_AND_WAIT % action, shown)
            steps[name] = time.monotonic() - began
    return steps


def main(folder: Path) -> None:
    if not (small := folder / "small").exists():
        cost(*BURSTLAB, "simulate", small, "--targets", "14", "--runs", "6")
        cost(*BURSTLAB, "analyse", small)
    shutil.rmtree(folder / "year", ignore_errors=True)
    path, write = large_report(small, folder / "year")
    show_over_libraries(lambda: {"Writing the page": cpu_of(write)}, TRIALS)
    print(f"{path.stat().st_size / 1e6:.2f} MB. In the browser, on the clock:")
    with chromium() as browser:
        show_over_libraries(partial(trial, browser, path), TRIALS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
