"""Whether it matters how close together a job's nodes are (Xie et al. 2020, section 5.5).

Runs on the same nodes form a set, and sets are the samples: a second job on the same nodes says
nothing new about their placement.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import counted, format_size, percent
from burstlab.bursts.pairs import read_frame
from burstlab.bursts.selection import counted_writes, nominal_counts
from burstlab.bursts.topology import kept_topology
from burstlab.formats.plan import PROBE
from burstlab.machine.topology.hosts import host_key
from burstlab.machine.topology.model import Topology
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import contrasts
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS
from burstlab.stats.wording import change_in
from burstlab.topics.variation.density import BUSY, UNITS, density_effects, lone_writes

INSTANCE_COLUMNS = [
    *("experiment", "job", "start", "direction", "counted", "shared", "shared_hosts", "setting"),
    *("writers", "clients", "targets", "stripe_count", "pool", "burst_bytes", "role", "size_bytes"),
    *(BANDWIDTH, "median_pair_bytes_per_s", "eab", "cached"),
]
SET_COLUMNS = columns_of("node_sets")
SAMPLE_COLUMNS = columns_of("locality_samples")
COLUMNS = columns_of("locality")
_LOCATED = 0.9
"""The share of a set's nodes that the topology has to know."""
_NOT_PLACEMENT = (
    *("target_saturation", "server_saturation", "write_sharing", "time_series"),
    *("file_creation", "layouts"),
)


def widest_writes(instances: pd.DataFrame) -> pd.DataFrame:
    """For each burst size, the instances with the most nodes that enough jobs have. The designs in
    which one target or server is the limit cannot show the network's."""
    rows = counted_writes(instances[~instances["experiment"].isin(_NOT_PLACEMENT)])
    rows = rows[~rows["shared_hosts"].astype(bool) & (rows["clients"] > 1)]
    rows = rows.assign(pairs=nominal_counts(rows["clients"].astype(int)))
    jobs = rows.groupby(["burst_bytes", "pairs"])["job"].transform("nunique")
    enough = np.minimum(jobs.groupby(rows["burst_bytes"]).transform("max") / 2, MIN_JOBS + 1)
    rows = rows[jobs >= enough]
    return rows[rows["pairs"] == rows.groupby("burst_bytes")["pairs"].transform("max")]


def node_sets(
    writes: pd.DataFrame, pairs: pd.DataFrame, names: pd.Series, topology: Topology
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sets, and `writes` with the set of each. `pairs` has each burst's instance and node."""
    group = np.full(max(pairs["instance"].to_numpy().max(initial=0), 0) + 1, -1)
    group[writes.index] = writes.groupby(["job", "burst_bytes"]).ngroup()
    of_pair, node = group[pairs["instance"]], pairs["node"].to_numpy()
    known = (of_pair >= 0) & (node >= 0)
    owner, node = np.divmod(
        np.unique(of_pair[known] * len(names) + node[known]), max(len(names), 1)
    )
    owners, firsts = np.unique(owner, return_index=True)
    keys = np.array([host_key(name) for name in names], object)
    sets: dict[bytes, dict[str, float]] = {}
    set_of = {}
    for number, nodes in zip(owners, np.split(node, firsts[1:]), strict=False):
        if (key := nodes.tobytes()) not in sets:
            placement, enough = topology.placement(keys[nodes]), _LOCATED * len(nodes)
            sets[key] = {
                "set": len(sets) + 1,
                "nodes": len(nodes),
                "located": max(placement.positioned, placement.routed),
                "distance": placement.distance if placement.positioned >= enough else np.nan,
                "routers": placement.routers if placement.routed >= enough else np.nan,
            }
        set_of[number] = sets[key]["set"]
    table = pd.DataFrame(sets.values(), columns=SET_COLUMNS).set_index("set", drop=False)
    writes = writes.assign(set=pd.Series(group[writes.index], writes.index).map(set_of))
    writes = writes.dropna(subset="set").astype({"set": int})
    table["jobs"] = writes.groupby("set")["job"].nunique()
    return table, writes.join(table[["distance", "routers"]], on="set")


def _figure(row: pd.Series) -> str:
    control = ", beyond what lone writes in the same jobs differ" if row["controlled"] else ""
    return (
        f"with bursts of {format_size(row['burst_bytes'])}, the {row['of']} bandwidth of the "
        f"densest third of {row['sets']} node sets ({row['dense']:.3g} {UNITS[row['by']]}) is "
        f"{change_in(row)} against the sparsest ({row['sparse']:.3g}){control}"
    )


def _about(row: pd.Series, finding: Finding) -> Finding:
    return finding.with_figure(row["ratio"], row["ratio_low"], row["ratio_high"])


def _untested(
    sets: pd.DataFrame, hosts: int, emulated: bool, topology: Topology
) -> tuple[str, str]:
    several = "measure many_pairs or locality on several nodes of a cluster"
    if hosts == 1:
        return "every client ran on one host, so there is no placement to compare", several
    if not hosts:
        return "no measurement names its node", several
    if sets.empty:
        why = "the clients shared hosts" if emulated else "no usable write had several nodes"
        return f"{why}, so there is no placement to compare", several
    give = (
        "give a topology that has them, in analysis.topology.file or by `burstlab import topology`"
    )
    known = sets.dropna(subset=["distance", "routers"], how="all")
    if len(known) < min(len(sets), MIN_JOBS):
        if not topology.sources:
            return "it is not known where the nodes are", give
        located = f"{sets['located'].sum() / sets['nodes'].sum():.0%}".replace("%", " %")
        return f"the topology knows only {located} of the nodes that were used", give
    vary = f"add {2 * MIN_JOBS} jobs or more of many_pairs, on dense and scattered nodes in turn"
    if len(known) < MIN_JOBS:
        ran_on = counted(len(known), "set")
        return f"the jobs ran on {ran_on} of nodes, and {MIN_JOBS} are needed", vary
    return f"too few of the {len(known)} node sets differ in density", vary


def _confounded(row: pd.Series, notes: list[str]) -> Finding:
    why = "density also rose or fell over the study, so a change over time would look the same"
    if row["confounded_with"] == BUSY:
        why = "a busy machine is slow and scatters its jobs, which would look the same"
    needs = (
        f"add {row['jobs']} jobs or more of many_pairs with a burst_size of "
        f"{format_size(row['burst_bytes'])}, whose lone pair shows each job's load"
    )
    if row["controlled"]:
        why += f", and lone writes differ too ({percent(row['lone_ratio'] - 1, '+')})"
        needs = "measure a new campaign, and ask for dense and scattered nodes in turn"
    finding = answer(Verdict.UNKNOWN, f"{_figure(row)}, but {why}", needs, *notes)
    return _about(row, finding).headed("Placement cannot be told apart from the load")


def judge(effects: pd.DataFrame, topology: Topology, practical_size: float) -> Finding:
    """`yes` if speed goes with density, either way, at any burst size, and load does not explain
    it; `no` if that is ruled out at all."""
    effects = contrasts.with_verdicts(effects, practical_size)
    shown = effects[effects["shown"]].sort_values(
        ["of", "by", "margin"], ascending=[True, True, False]
    )
    notes = [f"Positions are from {', '.join(topology.sources)}."]
    if len(clear := shown[shown["confounded_with"] == ""]):
        best = clear.iloc[0]
        others = effects[(effects["of"] == best["of"]) & (effects["by"] == best["by"])]
        notes[:0] = [f"Also, {_figure(row)}." for _, row in others.drop(best.name).iterrows()]
        notes.append("The scheduler chose the placements, so this does not show a cause.")
        finding = answer(Verdict.YES, f"speed goes with placement: {_figure(best)}", "", *notes)
        change = f"{percent(abs(best['ratio'] - 1))} {'faster' if best['ratio'] > 1 else 'slower'}"
        return _about(best, finding).headed(f"Jobs on nodes close together were {change}")
    if len(shown):
        return _confounded(shown.iloc[0], notes)
    if effects["ruled_out"].all():
        largest = contrasts.with_own_interval(effects.loc[effects["log_ratio"].abs().idxmax()])
        sentence = f"among the placements seen, speed differs by under {percent(practical_size)}"
        sentence += f" with density: at most, {_figure(largest)}"
        return _about(largest, answer(Verdict.NO, sentence, "", *notes))
    still_open = effects[~effects["ruled_out"]]
    clearest = still_open.loc[still_open["margin"].idxmax()]
    more = counted(contrasts.jobs_to_decide(still_open, practical_size), "job")
    needs = f"add about {more} of many_pairs, on other sets of nodes, some dense and some scattered"
    sentence = f"an effect is neither shown nor ruled out: {_figure(clearest)}"
    return _about(clearest, answer(Verdict.UNKNOWN, sentence, needs, *notes))


def _of_applications(
    instances: pd.DataFrame,
    lone: pd.DataFrame,
    pairs: pd.DataFrame,
    names: pd.Series,
    topology: Topology,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The same tests for each kernel and application by itself."""
    placements = [pd.DataFrame(columns=["experiment", *SAMPLE_COLUMNS])]
    effects = [pd.DataFrame(columns=["experiment", *COLUMNS])]
    for name, rows in instances.groupby("experiment"):
        writes = widest_writes(rows.assign(burst_bytes=nominal_counts(rows["size_bytes"])))
        _, samples = node_sets(writes, pairs, names, topology)
        placements.append(samples[SAMPLE_COLUMNS].assign(experiment=name))
        effects.append(density_effects(samples, lone).assign(experiment=name))
    return pd.concat(placements).infer_objects(), pd.concat(effects).infer_objects()


def run(
    study: Path,
    pairs: Path,
    instances: Path,
    topologies: Path,
    table: Path,
    sets: Path,
    samples: Path,
    applications: Path,
    placements: Path,
    finding: Path,
    practical_size: float,
    topology: dict[str, Any],
) -> None:
    names = read_frame(pairs, "nodes")["name"]
    network = kept_topology(study, topologies, list(names), topology)
    rows = read_table(instances, INSTANCE_COLUMNS)
    nodes, probes = read_frame(pairs, "pairs", ["instance", "node"]), rows["role"] == PROBE
    lone = lone_writes(rows[probes & (rows["experiment"] != "file_creation")])
    own_samples, own_effects = _of_applications(rows[~probes], lone, nodes, names, network)
    write_table(placements, own_samples)
    write_table(applications, own_effects)
    used_sets, on_sets = node_sets(widest_writes(rows[probes]), nodes, names, network)
    effects = density_effects(on_sets, lone)
    write_table(sets, used_sets)
    write_table(samples, on_sets[SAMPLE_COLUMNS])
    write_table(table, effects)
    if effects.empty:
        why = _untested(used_sets, len(names), bool(rows["shared_hosts"].any()), network)
        answer(Verdict.UNKNOWN, *why).write(finding)
    else:
        judge(effects, network, practical_size).write(finding)
