"""LEB and PEB of every unstriped, unshared pair (Xie et al. 2020, section 5.1)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.times import iso_times
from burstlab.bursts.pairs import read_frame
from burstlab.formats.decisions import Part, Policy, marked
from burstlab.formats.sample import AT_LEAST, FAILED, OK
from burstlab.results.tables import keep_parsed, read_table, write_table
from burstlab.stats.grouping import Flags, Floats, Ints, numbered
from burstlab.stats.piecewise import ranges_of
from burstlab.topics.variation.adaptive import Survey
from burstlab.topics.variation.blocks import load_on, rows_where, size_classes
from burstlab.topics.variation.peers import configured_classes
from burstlab.topics.variation.score_file import KINDS, Scores, gets_scores, write_scores
from burstlab.topics.variation.views import compare

PAIR_COLUMNS = [
    *("instance", "client", "node", "target", "layout"),
    *("burst_bytes", "seconds", "status", "cached"),
]
_SETTING = ["setting", "direction", "writers"]
INSTANCE_COLUMNS = [*_SETTING, "attempt_row", "shared", "stripe_count", "role"]


def _over_the_fastest(rate: Floats, status: Ints, group: Ints) -> Floats:
    """Each rate over its group's fastest. A cut-off burst's is a bound, and stands only below 1."""
    fastest = np.zeros(group.max(initial=-1) + 1, rate.dtype)
    np.maximum.at(fastest, group, np.where(status == OK, rate, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        score = rate / fastest[group]
    telling = (status == OK) | ((status == AT_LEAST) & (score < 1))
    return np.where(telling, score, np.nan).astype(np.float32)


def _rows(codes: Ints, rows: Ints) -> Ints:
    """The code of each row number, and -1 for -1."""
    return np.append(codes, -1).astype(np.int32)[rows]


def _components(
    targets: pd.DataFrame, nodes: pd.DataFrame, classes: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    """`targets` has a row for each state of a target. Its latest server and pool stand."""
    latest = targets.replace("", None).groupby("name", sort=False).last()
    # One that does not answer cannot say that it is flash.
    answering = targets[(targets["unusable"] == "") & (targets["pool"] != "")]
    latest.update(answering.groupby("name")["pool"].last())
    latest = latest.fillna({"server": "", "pool": ""})
    servers = targets.loc[targets["server"] != "", "server"].unique()
    names = {"target": list(latest.index), "node": list(nodes["name"]), "server": list(servers)}
    given = configured_classes(names, classes)
    of_targets = [
        given["target"].get(name) or given["server"].get(server) or pool
        for name, server, pool in zip(latest.index, latest["server"], latest["pool"], strict=True)
    ]
    by_server = pd.Series(of_targets, latest["server"]).groupby(level=0)
    usual = by_server.agg(lambda labels: labels.mode().iloc[0]).to_dict()
    of_nodes = [given["node"].get(name, "") for name in names["node"]]
    columns = {
        "targets": {"name": names["target"], "class": of_targets, "server": list(latest["server"])},
        "servers": {"name": names["server"], "class": [usual.get(name, "") for name in servers]},
        "nodes": {"name": names["node"], "class": of_nodes},
    }
    frames = {kind: pd.DataFrame(table, dtype="str") for kind, table in columns.items()}
    frames["targets"]["fullness"] = latest["fullness"].to_numpy(float)
    return frames


def _adaptive(instances: pd.DataFrame) -> tuple[Flags, Flags, Policy | None]:
    """Which instances are an adaptive survey's, which of them it screens by, and its policy."""
    number, settings = pd.factorize(instances["setting"].fillna(""))
    marks = [marked(setting) for setting in settings]
    screening = np.array([bool(mark and mark[0] != Part.STEPS) for mark in marks], bool)
    policy = next((mark[1] for mark in reversed(marks) if mark), None)
    return np.array(list(map(bool, marks)), bool)[number], screening[number], policy


def score_pairs(
    tables: dict[str, pd.DataFrame], counts: pd.Series, classes: Mapping[str, Sequence[str]]
) -> Scores:
    """Score the pairs in `tables`, and take them out of it. `counts` marks the counted attempts."""
    pairs = {name: column.to_numpy() for name, column in tables.pop("pairs").items()}
    instances, attempts = tables["instances"], tables["attempts"]
    attempt = instances["attempt_row"].to_numpy()
    plain = gets_scores(instances.assign(experiment=attempts["experiment"].to_numpy()[attempt]))
    plain &= counts.to_numpy(bool)[attempt]
    plain = plain.to_numpy(bool)
    write = (instances["direction"] == "write").to_numpy()
    cached_write = pairs["cached"] & write[pairs["instance"]]
    chosen = plain[pairs["instance"]] & (pairs.pop("layout") < 0) & ~cached_write
    # Each column goes once it has been used. In a large study, they are most of the memory.
    pairs = {name: pairs.pop(name)[chosen] for name in list(pairs)}
    instance = pairs["instance"]

    burst_bytes = np.zeros(len(instances), np.int64)
    np.maximum.at(burst_bytes, instance, pairs["burst_bytes"])
    equivalent = numbered(
        pd.factorize(attempts["experiment"])[0][attempt],
        *(pd.factorize(instances[name])[0] for name in _SETTING),
        pd.factorize(burst_bytes)[0],
    )
    jobs = attempts.groupby("job")["start"].min().sort_values().rename_axis("name").reset_index()
    components = _components(tables["targets"], tables["nodes"], classes)

    def rows_in(table: pd.DataFrame, names: pd.Series) -> Ints:
        return np.asarray(pd.Index(table["name"]).get_indexer(names), np.int32)

    with np.errstate(invalid="ignore", divide="ignore"):
        rate = (pairs["burst_bytes"] / pairs.pop("seconds")).astype(np.float32)
    states = tables["targets"]
    scored = {
        "instance": instance,
        "job": rows_in(jobs, attempts["job"])[attempt][instance],
        "node": pairs["node"],
        "target": _rows(rows_in(components["targets"], states["name"]), pairs["target"]),
        "server": _rows(rows_in(components["servers"], states["server"]), pairs.pop("target")),
        "write": write[instance],
        "cached": pairs["cached"],
        "equivalent": equivalent[instance],
        "status": pairs["status"],
        "bytes_per_s": rate,
    }
    class_of = {kind: pd.factorize(components[f"{kind}s"]["class"])[0] for kind in KINDS}
    adaptive, screening, policy = _adaptive(instances)
    server = rows_in(components["servers"], components["targets"]["server"])
    start = jobs["start"].to_numpy()
    survey = Survey(start, class_of["target"], server, policy, directions=1) if policy else None
    further = {
        "adaptive": adaptive[instance],
        "screening": screening[instance],
        "on_target": load_on(instance, scored["target"]),
        "on_client": load_on(instance, pairs.pop("client")),
        "size_class": size_classes(pairs.pop("burst_bytes")),
    }
    placed, views, loads = compare(scored | further, class_of, survey)
    del further
    # A read that may have come from a cache can show that a part is slow, but gets no score.
    status = np.where(pairs["cached"], FAILED, pairs["status"])
    scored["leb"] = _over_the_fastest(rate, status, instance)
    scored["peb"] = _over_the_fastest(rate, status, scored["equivalent"])
    scored |= {"pair": rows_where(chosen), "attempt_row": attempt[instance], **placed}
    return Scores(pd.DataFrame(scored, copy=False), jobs, **components, views=views, loads=loads)


def by_target_and_job(scores: Scores) -> pd.DataFrame:
    """Each target's median bandwidth relative to its peers, minus 1, in each job."""
    pairs = scores.pairs[["job", "target", "relative"]]
    known = (own[own["relative"].notna()] for own in ranges_of(pairs, "job"))
    cells = (own.groupby(["job", "target"])["relative"].agg(["size", "median"]) for own in known)
    table = pd.concat(cells).reset_index()
    return pd.DataFrame(
        {
            "job": scores.jobs["name"].to_numpy()[table["job"]],
            "start": scores.jobs["start"].to_numpy()[table["job"]],
            "target": scores.targets["name"].to_numpy()[table["target"]],
            "pairs": table["size"],
            "effect": np.expm1(table["median"]).astype(float).round(4),
        }
    )


def run(
    pairs: Path, runs: Path, scores: Path, history: Path, classes: dict[str, list[str]]
) -> None:
    columns = {"pairs": PAIR_COLUMNS, "instances": INSTANCE_COLUMNS}
    tables = {
        name: read_frame(pairs, name, columns.get(name))
        for name in ("pairs", "instances", "attempts", "targets", "nodes")
    }
    scored = score_pairs(tables, read_table(runs)["counted"], classes)
    write_scores(scores, scored)
    by_job = by_target_and_job(scored)
    write_table(history, by_job.assign(start=iso_times(by_job["start"])))
    keep_parsed(history)
