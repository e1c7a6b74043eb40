"""The bursts that can show an outage, from `pairs.h5`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.bursts.pairs import batches, read_frame
from burstlab.formats.decisions import CHOSEN
from burstlab.formats.plan import APPLICATION
from burstlab.formats.sample import AT_LEAST, FAILED
from burstlab.stats.grouping import Ints

_SETTING = [
    *("experiment", "direction", "setting", "writers", "shared", "stripe_count"),
    *("interface", "direct", "transfer_bytes", "clients"),
]
_INSTANCE_COLUMNS = [*_SETTING[1:-1], "attempt_row", "role", "half_seen"]
_PAIR_COLUMNS = [
    *("instance", "node", "target", "layout", "burst_bytes"),
    *("start", "seconds", "status", "errno", "cached"),
]
_OF_BURSTS = ["size", "cached", "striped"]
_HUNG_S = 60
"""A burst that was cut off sooner may only have met the end of its job."""


@dataclass(frozen=True)
class Bursts:
    """A column that is named for another table holds its row numbers, or -1 for unknown."""

    rows: pd.DataFrame
    """`job`, `instance`, `setting`, `node`, `target`, `server`, `start`, `log` (of the bandwidth;
    NaN if it failed or hung), `errno`, and `hardware`, which is equal for one pool and tier."""
    jobs: pd.DataFrame
    """`system` and `start`, in the order of time."""
    settings: pd.DataFrame
    """`experiment`, `direction`, `cached`, `size` (a power of two), `plain` (each burst has an
    unstriped file to itself), and `chosen` (a survey picked its targets for looking slow)."""
    names: dict[str, list[str]]
    """Of the nodes, targets and servers."""
    unusable: pd.DataFrame
    """`job`, `target`, `server` and `reason`, for each target that a job had to leave out."""


def _codes(names: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's number among the distinct names, with -1 added for the row -1."""
    codes, distinct = pd.factorize(names.replace("", None))
    return np.append(codes, -1).astype(np.int32), list(distinct)


def _timed(pairs: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(divide="ignore", invalid="ignore"):
        log = np.log(pairs["burst_bytes"] / pairs["seconds"]).astype("f4")
    cut_off = pairs["status"] == AT_LEAST
    failed = (pairs["status"] == FAILED) | (cut_off & (pairs["seconds"] >= _HUNG_S))
    size = np.log2(pairs["burst_bytes"].clip(lower=1)).round().astype("i1")
    rows = pairs.assign(log=log.mask(failed), size=size, striped=pairs["layout"] >= 0)
    rows = rows[failed | (~cut_off & np.isfinite(log))]
    return rows.drop(columns=["layout", "burst_bytes", "seconds", "status"])


def read_bursts(pairs: Path, runs: pd.DataFrame) -> Bursts:
    """`runs` is runs.csv. A run that shifted midway is used, as an outage may have begun in it."""
    attempts, targets = read_frame(pairs, "attempts"), read_frame(pairs, "targets")
    jobs = attempts.groupby("job").agg(system=("system", "first"), start=("start", "min"))
    jobs = jobs.sort_values("start", kind="stable")
    attempts["job"] = jobs.index.get_indexer(attempts["job"])
    disturbed = runs["overlapped"].astype(bool) | runs["stand_in"].astype(bool)
    attempts["used"] = (runs["counted"].astype(bool) | ~disturbed).to_numpy()
    of_attempt = attempts[["job", "experiment", "clients", "used"]]
    instances = read_frame(pairs, "instances", _INSTANCE_COLUMNS).join(of_attempt, on="attempt_row")
    # An application may be slow for reasons of its own.
    used = instances["used"] & (instances["role"] != APPLICATION) & ~instances["half_seen"]
    used = (used & (instances["experiment"] != "file_creation")).to_numpy(bool)
    kind, parts, shapes = instances.groupby(_SETTING).ngroup().to_numpy("i4"), [], []
    for span, batch in batches(pairs, _PAIR_COLUMNS):
        batch["instance"] += span.start
        own = _timed(batch[used[batch["instance"]]])
        # One number, which sorts as the four would.
        own["shape"] = (kind[own["instance"]] * 64 + own["size"]) * 4 + 2 * own["cached"]
        own["shape"] = (own["shape"] + own["striped"]).astype("i4")
        shapes.append(own.drop_duplicates("shape")[["shape", "instance", *_OF_BURSTS]])
        parts.append({name: own[name].to_numpy(copy=True) for name in own.drop(columns=_OF_BURSTS)})
    rows = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    firsts = pd.concat(shapes).drop_duplicates("shape").sort_values("shape", ignore_index=True)
    setting = firsts.pop("shape").to_numpy().searchsorted(rows.pop("shape")).astype("i4")
    settings = firsts.join(instances[_SETTING], on="instance")
    settings["plain"] = ~(settings["shared"] | settings["striped"] | (settings["stripe_count"] > 1))
    settings["chosen"] = settings["setting"].str.contains(CHOSEN, regex=False)

    (target, target_names), (server, servers) = _codes(targets["name"]), _codes(targets["server"])
    hardware = np.append(targets.groupby(["pool", "tier"]).ngroup(), -1).astype("i2")
    left_out = read_frame(pairs, "unusable")
    unusable = pd.DataFrame(
        {
            "job": attempts["job"].to_numpy()[left_out["attempt_row"]],
            "target": target[left_out["target"]],
            "server": server[left_out["target"]],
            "reason": targets["unusable"].to_numpy()[left_out["target"]],
        }
    )
    rows |= {
        "job": instances["job"].to_numpy("i4")[rows["instance"]],
        "setting": setting,
        "target": target[rows["target"]],
        "server": server[rows["target"]],
        "hardware": hardware[rows["target"]],
    }
    nodes = list(read_frame(pairs, "nodes")["name"])
    return Bursts(
        pd.DataFrame(rows, copy=False),
        jobs.reset_index(drop=True),
        settings[["experiment", "direction", "cached", "plain", "chosen", "size"]],
        {"node": nodes, "target": target_names, "server": servers},
        unusable.drop_duplicates(["job", "target"]),
    )
