"""What the runs were measured with, and where that differed within the study."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.messages import say
from burstlab.base.publish import write_json
from burstlab.bursts.facts import FACTS
from burstlab.bursts.importing.ior_readings import outdated_source, requests_to_import_again
from burstlab.formats.masking import masked
from burstlab.formats.plan import SEARCH
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.unpacked import read_runs
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table

_OF_ONE_NODE = ("clock_ahead_s", "environment")


def gather(runs: Iterable[tuple[Attempt, dict[str, Any]]]) -> dict[str, Any]:
    """Join the attempts' provenance as it was recorded. Older run files hold secrets."""
    return _gather_masked((attempt, masked(recorded)) for attempt, recorded in runs)


def _gather_masked(runs: Iterable[tuple[Attempt, dict[str, Any]]]) -> dict[str, Any]:
    """Join the attempts' provenance into one document.

    What a job's runs share stands once, as does what its nodes share: under `node_facts`, with only
    their differences from that under `nodes`."""
    document: dict[str, Any] = {"runs": [], "jobs": {}, "timezone": "", "latest_config": None}
    configs: dict[str, int] = {}
    for attempt, provenance in runs:
        run = {**vars(attempt.key), "path": attempt.path, "job": attempt.job}
        if attempt.key.imported:
            document["runs"].append(run | provenance)
            continue
        own = {**provenance.pop("application", {}), "skipped": provenance.pop("skipped", [])}
        if ways := provenance.pop("mpi_io", None):
            own["mpi_io"] = ways
        provenance.pop("search", None)
        own["cautions"] = provenance.pop("cautions", [])
        document["runs"].append({**run, "seed": provenance.pop("run_seed"), **own})
        # An application is a launch of its own, with other software than the job's probes.
        name = f"{attempt.job} {attempt.key.experiment}" if "command" in own else attempt.job
        if name not in document["jobs"]:
            config = configs.setdefault(json.dumps(provenance["config"]), len(configs))
            nodes = provenance.pop("nodes")
            shared, differences = next(iter(nodes.values())), {}
            for node, facts in nodes.items():
                keys = () if facts == shared else shared | facts
                differences[node] = {k: facts.get(k) for k in keys if facts.get(k) != shared.get(k)}
            job = {**provenance, "config": config, "start": attempt.start, "job": attempt.job}
            job["application"] = attempt.key.experiment if "command" in own else None
            document["jobs"][name] = {**job, "node_facts": shared, "nodes": differences}
    document["configs"] = [json.loads(config) for config in configs]
    for job in sorted(document["jobs"].values(), key=lambda job: job["start"])[-1:]:
        document |= {"latest_config": job["config"], "timezone": job.get("timezone", "")}
    return document


def node_table(document: dict[str, Any]) -> pd.DataFrame:
    """One row for the nodes of a job that agree in everything."""
    rows = []
    for job in document["jobs"].values():
        alike = defaultdict(list)
        for node, own in job["nodes"].items():
            alike[tuple((k, v) for k, v in own.items() if k not in _OF_ONE_NODE)].append(node)
        for facts, nodes in alike.items():
            usual = job["node_facts"].get("clock_ahead_s")
            clocks = [job["nodes"][node].get("clock_ahead_s", usual) or 0 for node in nodes]
            row = job | job["node_facts"] | dict(facts) | {"clock_ahead_s": max(clocks, key=abs)}
            rows.append(row | {"nodes": len(nodes), "names": ";".join(nodes)})
    return pd.DataFrame(rows, columns=columns_of("provenance"))


def variety(nodes: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Each fact's values, with the jobs and nodes that had them. More than one is a mix."""

    @cache
    def distinct(rows: tuple[int, ...]) -> int:
        return len(set(";".join(nodes["names"][list(rows)]).split(";")))

    def values(fact: str) -> pd.Series:
        """Return the fact as text. What is not recorded of applications is not a difference."""
        unknown = nodes[fact].isna() & nodes["application"].isna()
        return nodes[fact].astype(object).mask(unknown, "unknown").dropna().astype(str)

    return {
        fact: [
            {"value": value, "jobs": group["job"].nunique(), "nodes": distinct(tuple(group.index))}
            for value, group in nodes.groupby(values(fact), sort=False)
        ]
        for fact in FACTS
        if nodes[fact].notna().any()
    }


def run(study: Path, inventory: Path, document: Path, table: Path, **selection: Any) -> None:
    listed = Inventory.load(inventory)
    triages = (a for a in listed.attempts if a.key.design == SEARCH)
    attempts = listed.attempts_of(**selection)
    attempts = attempts or [a for a in triages if a.key.campaign == selection["campaign"]]
    runs = read_runs(study, [attempt.path for attempt in attempts], {}, "provenance")
    gathered = _gather_masked(zip(attempts, (run.provenance for run in runs), strict=True))
    requests = requests_to_import_again(gathered["runs"])
    for misread in filter(outdated_source, gathered["runs"]):
        misread["cautions"] = [requests[misread["experiment"]]]
    for request in requests.values():
        say(request)
    nodes = node_table(gathered)
    facts = variety(nodes)
    mixed = [fact for fact, values in facts.items() if len(values) > 1]
    write_table(table, nodes)
    summary = {"campaign": selection["campaign"], "mixed": mixed, "facts": facts}
    write_json(document, summary | gathered, indent=None)
