"""Distributions of single pairs, thinned to what a figure can show."""

from pathlib import Path

import pandas as pd

from burstlab.bursts.pairs import pairs_of, read_frame
from burstlab.formats.sample import FAILED
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats.thinning import thinned

PAIR_COLUMNS = ["instance", "target", "burst_bytes", "seconds", "status"]
INSTANCE_COLUMNS = [
    *("experiment", "counted", "run", "instance", "direction", "cached", "clients"),
    *("status", "writers", "targets"),
]


def _pairs_of(experiment: str, pairs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    """The experiment's pairs that count, each joined with its row of the instance table."""
    wanted = ((instances["experiment"] == experiment) & instances["counted"]).to_numpy(bool)
    pairs = pairs[wanted[pairs["instance"]] & (pairs["status"] != FAILED)]
    described = instances[["run", "instance", "direction", "cached", "clients"]]
    return pairs.rename(columns={"instance": "row"}).join(described, on="row")


def client_bandwidths(pairs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    """What single clients got from a target that they shared (Xie et al. 2020, figure 10)."""
    pairs = _pairs_of("target_saturation", pairs, instances)
    pairs = pairs.assign(bytes_per_s=pairs["burst_bytes"] / pairs["seconds"].astype(float))
    by = ["direction", "cached", "clients", "burst_bytes"]
    return thinned(pairs, by, "bytes_per_s", 200)[columns_of("client_bandwidth")]


def completion_times(pairs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    """When the pairs of each many-pairs instance finished (figure 19)."""
    curves = thinned(_pairs_of("many_pairs", pairs, instances), ["row"], "seconds", 20)
    return curves[columns_of("completion_times")]


def server_scores(pairs: pd.DataFrame, instances: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """Each target's LEB while its server is loaded (figure 22(b)). Only writes that load several
    targets evenly count: a target with a writer more would look slow."""
    targets = instances["targets"]
    even = (targets > 1) & (instances["writers"] % targets.clip(lower=1) == 0)
    even &= (instances["direction"] == "write") & (instances["status"] == "ok")
    even &= instances["counted"].astype(bool) & ~instances["cached"].astype(bool)
    pairs = _pairs_of("server_saturation", pairs, instances.assign(counted=even))
    pairs = pairs[pairs["target"] >= 0]
    rate = pairs["burst_bytes"] / pairs["seconds"].astype(float)
    leb = rate / rate.groupby(pairs["row"]).transform("max")
    table = leb.groupby(names.to_numpy()[pairs["target"]]).agg(
        ["size", "min", "median", "mean", "max"]
    )
    return table.reset_index().set_axis(columns_of("server_scores"), axis=1)


def run(pairs: Path, instances: Path, bandwidth: Path, times: Path, scores: Path) -> None:
    rows = read_table(instances, INSTANCE_COLUMNS)

    def frames(experiment: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        return pairs_of(pairs, PAIR_COLUMNS, rows.index[rows["experiment"] == experiment]), rows

    write_table(bandwidth, client_bandwidths(*frames("target_saturation")))
    write_table(times, completion_times(*frames("many_pairs")))
    names = read_frame(pairs, "targets", ["name"])["name"]
    write_table(scores, server_scores(*frames("server_saturation"), names))
