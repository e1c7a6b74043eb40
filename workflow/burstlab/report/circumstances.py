"""What a reader has to know about the data before believing the answers."""

from collections import Counter
from typing import Any

import pandas as pd

from burstlab.base.units import counted, some_of
from burstlab.bursts.facts import FACTS
from burstlab.formats.plan import IMPORTED, NOT_CHOSEN
from burstlab.ledger.coverage import failures_in_words


def _clients(runs: pd.DataFrame) -> str:
    emulated = runs[(runs["hosts"] < runs["clients"]) & runs["counted"]]
    if emulated.empty:
        return ""
    hosts = emulated["hosts"].max()
    where = "one host" if hosts == 1 else f"{hosts} hosts"
    return (
        f"The {emulated['clients'].max()} clients are processes on {where}, not separate nodes. "
        "They share its cores, memory and page cache, and no network lies between them."
    )


def _lustre_targets(targets: pd.DataFrame) -> list[str]:
    """`targets` has a row for each state that a target was ever in."""
    sentences = []
    skipped = targets[targets["unusable"].notna() & (targets["unusable"] != NOT_CHOSEN)]
    for reason, names in skipped.groupby("unusable")["target"].unique().items():
        sentences.append(f"Left out of some or all runs: {some_of(list(names))}: {reason}.")
    servers = targets.dropna(subset="server").groupby("target")["server"].unique()
    if moved := [f"{name} ({' and '.join(at)})" for name, at in servers.items() if len(at) > 1]:
        sentences.append(f"Changed server during the study, as in a failover: {some_of(moved)}.")
    used = targets[targets["unusable"].isna()]
    if len(pools := used["pool"].fillna("no pool").unique()) > 1:
        sentences.append(
            f"The targets are in different pools ({some_of(list(pools))}), and each is compared "
            "only with its own. To study one pool, name it under filesystem.pools."
        )
    return sentences


def _targets(targets: pd.DataFrame, backend: str, set_ups: int) -> list[str]:
    if backend == "posix" or targets.empty:
        return [
            "Placement on targets is unknown in this study. Nothing here describes a single "
            "target or server, and there is no EB or EAB."
        ]
    if backend != "directories":
        return _lustre_targets(targets)
    if set_ups > 1:
        return [
            f"The targets are directories, and they or their servers changed: {set_ups} set-ups "
            "are pooled here (see targets.csv). To keep a new one apart, start a campaign."
        ]
    targets = targets.drop_duplicates("target", keep="last")
    devices = targets["device"].nunique()
    where = "one device" if devices == 1 else f"{devices} devices"
    subject = "target is a directory" if len(targets) == 1 else "targets are directories"
    sentences = [
        f"The {len(targets)} {subject} on {where}. Striping is emulated by spreading a file's "
        "chunks over them."
    ]
    if servers := targets["server"].nunique():
        sentences[0] += (
            f" Their grouping into {counted(servers, 'server')} is taken from the config."
        )
    return sentences


def _gaps(coverage: pd.DataFrame, runs: pd.DataFrame, instances: pd.DataFrame) -> list[str]:
    sentences = []
    if lacking := int(coverage["state"].isin(["failed", "missing", "running"]).sum()):
        sentences.append(
            f"Not finished: {lacking:,} of {counted(len(coverage), 'run')} (see Coverage)."
        )
    if missed := int((coverage["state"] == "missed").sum()):
        sentences.append(f"No daily probe was started on {counted(missed, 'day')} (see Coverage).")
    if dropped := int((~runs["counted"].astype(bool)).sum()):
        sentences.append(f"Flagged and not counted: {counted(dropped, 'run')} (see Coverage).")
    cached, writes = instances["cached"].astype(bool), instances["direction"] == "write"
    for which, what in (
        (instances["status"] == "failed", "Left out because a burst failed"),
        (instances["status"] == "at_least", "Unfinished when their job stopped"),
        (~instances["placed_as_asked"].astype(bool), "Left out because a file was misplaced"),
        (cached & ~writes, "Reads that may have come from the node's cache"),
        (cached & writes, "Writes with no known fsync, which may have ended in the node's cache"),
    ):
        if number := int(which.sum()):
            sentences.append(f"{what}: {counted(number, 'instance')}.")
    return sentences


def circumstances(tables: dict[str, pd.DataFrame], provenance: dict[str, Any]) -> list[str]:
    runs, instances = tables["runs"], tables["instances"]
    sentences = [_clients(runs)] if len(runs) else []
    if len(instances):
        backend, set_ups = instances["backend"].iloc[-1], runs["target_set"].nunique()
        sentences += _targets(tables["targets"], backend, set_ups)
    if imported := int((runs["design"] == IMPORTED).sum()):
        pooled = ", and they are pooled with the measured ones" if imported < len(runs) else ""
        sentences.append(
            f"Imported: {counted(imported, 'run')}. burstlab did not verify their timing or "
            f"placement{pooled}."
        )
    types = {seen["value"] for seen in provenance["facts"].get("filesystem_type", [])}
    if any("tmpfs" in name or "ramfs" in name for name in types):
        sentences.append("The files were in memory (tmpfs), so fsync reached no disk.")
    sentences += _gaps(tables["coverage"], runs, instances)
    skipped = (skip for run in provenance["runs"] for skip in run.get("skipped", ()))
    reasons = Counter(skip["reason"] for skip in skipped)
    sentences += [
        f"Not measured: {counted(n, 'instance')}, because {why}." for why, n in reasons.items()
    ]
    cautions = Counter(text for run in provenance["runs"] for text in run.get("cautions", ()))
    sentences += [f"{text} ({counted(n, 'run')})." for text, n in cautions.items()]
    if len(failures := tables["failures"]):
        sentences.append(f"{failures_in_words(list(failures.itertuples(index=False)))}.")
    if len(tables.get("withdrawals", ())):
        imports = counted(tables["withdrawals"]["import"].nunique(), "import")
        sentences.append(f"Left out: what was withdrawn from {imports} (see Withdrawn).")
    if mixed := [FACTS[fact] for fact in provenance["mixed"]]:
        sentences.append(f"These differ within the study (see Provenance): {', '.join(mixed)}.")
    return [sentence for sentence in sentences if sentence]
