"""What else differs between the two sides of a comparison: software, tunables and design."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from burstlab.base.units import format_size
from burstlab.bursts.facts import FACTS
from burstlab.bursts.provenance import node_table
from burstlab.formats.plan import IMPORTED, SYNTHETIC
from burstlab.topics.compare.comparison import folders_in
from burstlab.topics.compare.load import Side

COLUMNS = ["kind", "what", "a", "b"]
UNRECORDED = "not recorded"

Facts = dict[tuple[str, str], list[str]]
"""The values that one side had, by kind and name."""

_NODE_FACTS = {**FACTS, "architecture": "Architecture", "cpus": "CPUs"}
_OF_ONE_JOB = ("_JOBID", "_JOB_ID", "_TOPOLOGY_ADDR", "_TOPOLOGY_ADDR_PATTERN")
_OF_ONE_FILE = ("cb_nodes", "striping_factor", "striping_unit")
_OPTION = re.compile(r"[^,| ]+")
_NO_BEARING = ("acceptance", "analysis", "budget", "campaign", "runs", "seed", "synthetic")


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "none" if value in (None, "") else str(value)


def _flat(section: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, object]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{above}{key}.")
        elif key != "runs":
            yield f"{above}{key}", value


def _recorded(document: dict[str, Any]) -> Iterator[tuple[str, str, object]]:
    nodes = node_table(document)
    for fact, name in _NODE_FACTS.items():
        for value in nodes[fact].dropna().unique():
            yield "provenance", name, value
    for count in sorted({run["usable_targets"] for run in document["runs"]} - {0}):
        yield "storage", "Usable targets", count
    for job in document["jobs"].values():
        for name, value in job["node_facts"].get("environment", {}).items():
            if not name.endswith(_OF_ONE_JOB):
                yield "provenance", f"${name}", value
    for run in document["runs"]:
        for way in run.get("mpi_io", []):
            yield "provenance", f"Aggregation of {way['direction']}s by", way["exchange"]
            yield "provenance", "MPI-IO driver", way["driver"]
            for name, value in way["hints"].items():
                if name not in _OF_ONE_FILE:
                    yield "provenance", f"MPI-IO hint {name}", value
        for source in run.get("imported", []):
            yield "provenance", "Imported from", source.get("tool", "a pair table")


def _configured(
    document: dict[str, Any], experiments: Collection[str]
) -> Iterator[tuple[str, str, object]]:
    """The config as the jobs recorded it: config.yaml may have been edited since."""
    configs = {job["job"]: job["config"] for job in document["jobs"].values()}
    runs = [run for run in document["runs"] if run["design"] not in (IMPORTED, SYNTHETIC)]
    ran = {(configs[run["job"]], run["experiment"]) for run in runs}
    for run in runs:
        # Arguments and variables are masked, so only the hash shows that they changed.
        if "command" in run and run["experiment"] in experiments:
            yield "config", f"Design of {run['experiment']}", run["design"]
    for number, experiment in sorted(ran):
        config = {k: v for k, v in document["configs"][number].items() if k not in _NO_BEARING}
        design = config.pop("experiments").get(experiment) if experiment in experiments else None
        for key, value in _flat({**config, "experiments": {experiment: design or {}}}):
            yield "config", key, value


def _placed(instances: pd.DataFrame) -> Iterator[tuple[str, str, object]]:
    default = instances["default_layout"].astype(bool)
    for system in instances["system"].unique():
        yield "storage", "File system", system
    for folder in sorted(folders_in(instances["setting"].drop_duplicates()).dropna().unique()):
        yield "storage", "Folders", folder
    for pool in sorted(set(instances.loc[~default, "pool"]) - {"", "mixed"}):
        yield "storage", "Pools", pool
    for shared in instances.loc[instances["backend"] == "directories", "shared_device"].unique():
        yield "storage", "Targets share a device", "yes" if shared else "no"
    layouts = instances.loc[default, ["stripe_count", "stripe_bytes"]].drop_duplicates()
    for count, size in sorted(layouts[layouts["stripe_count"] > 0].itertuples(index=False)):
        yield "storage", "Default layout", f"{count} x {format_size(size)}" if size else count


def facts_of(
    document: dict[str, Any], instances: pd.DataFrame, experiments: Collection[str]
) -> Facts:
    """One side's facts, with only the designs of `experiments`. `document` is from
    `provenance.gather`, with each run's `usable_targets`."""
    facts: Facts = defaultdict(list)
    sources = _recorded(document), _placed(instances), _configured(document, experiments)
    for kind, name, value in chain(*sources):
        facts[kind, name].append(_text(value))
    return {key: list(dict.fromkeys(values)) for key, values in facts.items()}


def _without_common_options(a: Facts, b: Facts) -> tuple[Facts, Facts]:
    """Leave out the mount options that stayed, among which a changed one would be lost."""
    key = "provenance", FACTS["mount_options"]
    if key not in a or key not in b or {*a[key]} == {*b[key]}:
        return a, b
    common = set.intersection(*({*_OPTION.findall(text)} for text in (*a[key], *b[key])))

    def own(facts: Facts) -> Facts:
        given = map(_OPTION.findall, facts[key])
        rest = ([option for option in options if option not in common] for options in given)
        return facts | {key: [",".join(["...", *options]) for options in rest]}

    return own(a), own(b)


def differences(a: Facts, b: Facts) -> pd.DataFrame:
    """The facts that differ, and those that varied within a side, perhaps in other proportions."""
    a, b = _without_common_options(a, b)
    rows = [
        (*key, *(" | ".join(side.get(key, [UNRECORDED])) for side in (a, b)))
        for key in a | b
        if a.get(key) != b.get(key) or len(a[key]) > 1
    ]
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.sort_values("kind", key=lambda kind: kind == "config", kind="stable")


def differences_between(a: Side, b: Side) -> pd.DataFrame:
    common = set(a.instances["experiment"]) & set(b.instances["experiment"])
    return differences(*(facts_of(side.provenance, side.instances, common) for side in (a, b)))


def known_on_both(unlike: pd.DataFrame, recorded: Sequence[bool]) -> pd.DataFrame:
    """Leave out what differs only because a side came with no record of its software."""
    return unlike if all(recorded) else unlike[(unlike[["a", "b"]] != UNRECORDED).all(axis=1)]
