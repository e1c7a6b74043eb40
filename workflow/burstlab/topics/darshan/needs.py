"""What would settle the finding `job_harms`, gap by gap."""

import math

import pandas as pd

from burstlab.base.units import listed
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.darshan.costs import EXPERIMENTS

NO_PROBES, NO_NODES = "this study has no probes", "the job's nodes are unknown"
ELSEWHERE = "the I/O went to another file system"
NO_MOUNT = "no mount point in the logs is known to be the probed file system"
_EXPERIMENTS = {
    "small_bursts": "layouts",
    "write_sharing": "write_sharing",
    "stripe_count": "layouts",
    "one_rank": "single_pipeline and many_pairs",
    "metadata": "file_creation",
    "small_writes": "write_sharing with `piece_sizes`",
    "small_reads": "write_sharing with `piece_sizes` in both `directions`",
}
_NODES = "import the jobs' nodes with `burstlab import sacct`"
_REMEDIES = {
    NO_NODES: _NODES,
    ELSEWHERE: "import the logs into a study that probes the file system that they used",
    NO_MOUNT: "set `analysis.darshan.mounts` to where the jobs had the probed file system",
}
_NO_PROBE_WILL = "time such a job with that pattern changed, since no probe stands for it"
_SLIGHT = 0.1
"""Of the hours that would make a finding."""


def _for_uncosted(
    met: pd.DataFrame, least_hours: float, nodes_known: bool, mounts: str
) -> list[str]:
    hours = (met["hours_met"] - met["hours_costed"]).groupby(
        [met["harm"], met["not_costed_because"]]
    )
    hours = hours.sum().sort_values(ascending=False)
    weighty = hours[(hours >= least_hours) | ((hours == hours.max()) & (hours > 0))]
    experiments, needs = [], []
    for harm, reason in weighty.index:
        # A reason that names an experiment says that it is lacking.
        if reason == NO_PROBES or any(name in reason for name in EXPERIMENTS):
            experiments += _EXPERIMENTS[harm].split(" and ")
        elif reason == NO_MOUNT:
            needs.append(f"{_REMEDIES[reason]} (the logs have {mounts})")
        else:
            needs.append(_REMEDIES.get(reason, _NO_PROBE_WILL))
    if names := listed(list(dict.fromkeys(experiments))):
        where = "on the jobs' file system, at their nodes, processes, sizes and directions"
        needs = [f"measure {names} in {MIN_JOBS} or more jobs {where}", *needs]
        needs += [] if nodes_known else [_NODES]
    return list(dict.fromkeys(needs))


def what_settles(
    met: pd.DataFrame, logs: pd.DataFrame, probed: bool, practical_size: float, mounts: str
) -> str:
    """`logs` has each one's `nodes` and `hours` in I/O, and whether harms may be `unseen` in it.
    `mounts` names their mount points."""
    enough = practical_size * logs["hours"].sum()
    nodes_known = logs.loc[logs["nodes"].isna(), "hours"].sum() < _SLIGHT * enough
    needs = _for_uncosted(met, _SLIGHT * enough, nodes_known, mounts)
    if logs.loc[logs["unseen"], "hours"].sum() >= _SLIGHT * enough:
        needs.append("log the jobs with Darshan's Lustre module, and with enough DARSHAN_MODMEM")
    if (lacking := MIN_JOBS - logs["hours"].count()) > 0:
        needs.append(f"import at least {lacking} more of the jobs' logs")
    if not probed and not any(need.startswith("measure") for need in needs):
        needs.append("measure single_pipeline on the jobs' file system")
    if not needs and met["at_stake"].sum() < enough:
        needs.append("add runs of the probes, to narrow their intervals")
    elif not needs:
        most = math.floor(100 * met["at_stake_high"].sum() / logs["hours"].sum()) + 1
        needs.append(
            f"set `analysis.practical_size` to {most / 100:g}, which all harms together stay "
            "under: more data would not make any one of them large"
        )
    return "; ".join(needs)
