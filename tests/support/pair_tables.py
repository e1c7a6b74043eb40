"""SYNTHETIC pair tables with chosen pairings and faults, imported and analysed in this process.

They owe nothing to burstlab's simulator, so the two cannot share a mistake.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.ledger import topologies
from support.workflow import run_rules, table_of

BURST = 64 * 2**20
MONDAY = pd.Timestamp("2026-01-05", tz="UTC").timestamp()


def shuffled(random, nodes, targets, job):
    count = min(nodes, targets)
    return random.permutation(nodes)[:count], random.permutation(targets)[:count]


def fixed(random, nodes, targets, job):
    return np.arange(nodes), np.arange(nodes) % targets


def pair_table(jobs=20, nodes=8, targets=8, servers=0, rounds=3, pairing=shuffled, **noise):
    """No faults yet. Each job has its own level, overall and on every node and target."""
    noise = {"seed": 0, "job": 0.1, "cell": 0.03, "pair": 0.04, "hours": 7} | noise
    random, parts = np.random.default_rng(noise["seed"]), []
    for job in range(jobs):
        load = random.normal(0, noise["job"])
        of_node, of_target = (random.normal(0, noise["cell"], n) for n in (nodes, targets))
        for instance in range(rounds):
            node, target = pairing(random, nodes, targets, job)
            logs = load + of_node[node] + of_target[target]
            columns = {
                **{"experiment": "probe", "run": job + 1, "instance": instance},
                "node": [f"n{number}" for number in node],
                "target": [f"t{number}" for number in target],
                "bytes": BURST,
                "start": MONDAY + 3600 * noise["hours"] * job + 10 * instance,
                "seconds": 0.25 * np.exp(logs + random.normal(0, noise["pair"], len(node))),
                "server": [f"s{number % servers}" if servers else "" for number in target],
                "status": "ok",
            }
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def slowed(table, query, share=0.25):
    """The rows that match lose this share of their bandwidth."""
    rows = table.eval(query) if isinstance(query, str) else query
    assert rows.any()
    return table.assign(seconds=table["seconds"].mask(rows, table["seconds"] / (1 - share)))


@dataclass
class Results:
    folder: Path

    def table(self, name):
        return table_of(self.folder, name)

    def finding(self, key):
        return json.loads((self.folder / f"work/findings/{key}.json").read_text())

    def verdict(self, key):
        return self.finding(key)["verdict"]

    @property
    def components(self):
        return self.table("components").set_index("name")

    @property
    def suspects(self):
        return list(self.table("suspects")[["name", "problem", "severity"]].itertuples(index=False))

    @property
    def blamed(self):
        verdicts = self.components["verdict"]
        return verdicts[~verdicts.isin(["normal", "too_few", "untested"])].to_dict()


def import_table(folder, table):
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "pairs.csv", index=False)
    return import_sources(folder, [read_pairs(folder / "pairs.csv", "UTC", print)])


def analyse_variation(folder, *rules, **changes):
    """Every rule of the topic that has a finding, unless some are named."""
    if "classes" in changes:
        changes["components"] = {"classes": changes.pop("classes")}
    rules = rules or ("target_pattern", "predictable", "locality", "calendar")
    run_rules(folder, *rules, **changes)
    return Results(folder)


def analysed(folder, table, topology_text="", rules=(), **changes):
    import_table(folder, table)
    if topology_text:
        topologies.keep(folder, topologies.GIVEN, topology_text.encode())
    return analyse_variation(folder, *rules, **changes)
