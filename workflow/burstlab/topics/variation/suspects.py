"""The components that an administrator should look at, most urgent first."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import counted, percent, some_of
from burstlab.formats.plan import SEEN_FROM
from burstlab.results.catalog import columns_of
from burstlab.stats.wording import effect_of
from burstlab.topics.variation.components import CROWDING, LONE_TARGET

COLUMNS = columns_of("suspects")
PROBLEMS = ("fails", "slow", "slow lately", "confounded")

_CHECKS = {
    "target": (
        "Check its disks for a rebuild or errors, and how full it is. Keep new files off it until "
        "then"
    ),
    "server": "Check its network links, its load, and whether it serves a partner's targets",
    "node": "Drain it, and check its network link and its file system client",
}
_READ_THE_LOGS = {
    "target": "Read its server's log for those times, and keep new files off it",
    "server": "Read its log for those times, and check its network links",
    "node": "Drain it, and read its kernel log for those times",
}
_RECOVERED = "Find out what changed, so that it does not come back. A new campaign judges it afresh"


def recovery_of(row: pd.Series, whose: str = "its") -> str:
    """The clause on the latest jobs of a component that has `recovered_jobs`."""
    return f"{whose} latest jobs are at {effect_of(row, 'recovered_')}"


def _failing(row: pd.Series) -> str:
    kinds = {"failed": row["failed_pairs"], "timed out": row["timed_out_pairs"]}
    what = " and ".join(f"{counted(n, 'burst')} {how}" for how, n in kinds.items() if n)
    slow = f"; bandwidth is {effect_of(row)}" if row["verdict"] == "slow" else ""
    return f"{what}, in {counted(row['failed_jobs'], 'job')}{slow}"


def _problem(row: pd.Series, targets: pd.DataFrame) -> tuple[str, str, str] | None:
    """A component's problem, the evidence and the next step, if it is a suspect."""
    kind = row["kind"]
    behind = targets[targets["server"] == row["name"]] if kind == "server" else targets[:0]
    if row["fails_repeatedly"]:
        return "fails", _failing(row), _READ_THE_LOGS[kind]
    against = f"bandwidth is {effect_of(row)} against its peers" if row["jobs"] else ""
    if row["verdict"] == "slow":
        if len(behind):
            against += f", on {some_of(list(behind['name']))}"
        alone = kind == "target" and (targets["server"] == row["server"]).sum() == 1
        if alone and row["server"]:
            against += f"; it is the only target of {row['server']}, which may be the cause"
        if row["recovered_jobs"]:
            return "slow", f"{against}; it has since recovered: {recovery_of(row)}", _RECOVERED
        return "slow", against, _CHECKS[kind]
    if row["slow_lately_jobs"]:
        lately = f"{percent(row['lately_effect'], '+')} against its peers"
        evidence = f"{lately} in its last {row['slow_lately_jobs']} jobs, and not before"
        return "slow lately", evidence, _CHECKS[kind]
    if row["confounded_with"] == CROWDING and kind == "server":
        needs = "Measure many_pairs with no more pairs than there are servers"
        return "confounded", f"{against}, but it had more pairs at once than they did", needs
    if row["verdict"] == "confounded" and row["confounded_with"] not in (CROWDING, LONE_TARGET):
        others = "targets" if kind == "node" else "nodes"
        evidence = f"{against}, but the {others} that it was paired with could be the cause"
        return "confounded", evidence, f"Measure it with other {others}"
    return None


def _refusing(unusable: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """The targets that several jobs could not use. `unusable` has a row for each such `job`."""
    refused = unusable[unusable["unusable"].str.contains(SEEN_FROM, regex=False)]
    for name, rows in refused.groupby("name"):
        if (jobs := rows["job"].nunique()) > 1:
            row = {"kind": "target", "name": name, "problem": "fails", "failed_jobs": jobs}
            evidence = f"left out of {jobs} jobs: {rows['unusable'].iloc[-1]}"
            yield {**row, "evidence": evidence, "next_step": _READ_THE_LOGS["target"]}


def rank_suspects(components: pd.DataFrame, unusable: pd.DataFrame) -> pd.DataFrame:
    """The suspects in order: failures first, by their number, and the rest by the bandwidth lost.
    A server's counts once for each of its targets, and one that has recovered loses none."""
    targets = components[components["kind"] == "target"]
    marked = components["fails_repeatedly"] | (components["slow_lately_jobs"] > 0)
    marked |= components["verdict"].isin(["slow", "confounded"])
    rows = list(_refusing(unusable))
    for _, row in components[marked].iterrows():
        if described := _problem(row, targets):
            row["problem"], row["evidence"], row["next_step"] = described
            effect = row["lately_effect" if row["problem"] == "slow lately" else "effect"]
            affected = (targets["server"] == row["name"]).sum() if row["kind"] == "server" else 1
            lost = 0 if row["recovered_jobs"] else -effect * affected
            failed_jobs = row["failed_jobs"] if row["problem"] == "fails" else 0
            rows.append({**row, "effect": effect, "lost": lost, "failed_jobs": failed_jobs})
    table = pd.DataFrame(rows, columns=[*COLUMNS, "failed_jobs", "lost"])
    table = table.assign(urgency=table["problem"].map(PROBLEMS.index))
    table = table.sort_values(["urgency", "failed_jobs", "lost"], ascending=[True, False, False])
    table = table.drop_duplicates(["kind", "name"])
    return table.assign(rank=range(1, len(table) + 1))[COLUMNS]
