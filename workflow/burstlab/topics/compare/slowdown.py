"""The one answer of a comparison: is anything slower in B?"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from burstlab.base.units import counted, percent, some_of
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.compare.targets import leads
from burstlab.topics.compare.wording import experiment_name, setting_names

NONE, SLOWER, NOT_RULED_OUT = 0, 3, 4
"""The exit codes of `--fail-on-slowdown`."""


@dataclass(frozen=True)
class Slowdown:
    code: int
    sentence: str


def _with_changes(names: list[str], ratios: pd.Series) -> str:
    return some_of(
        [f"{name} ({percent(r - 1, '+')})" for name, r in zip(names, ratios, strict=True)], 3
    )


def _parts(targets: pd.DataFrame) -> pd.DataFrame:
    """Each part once, at its worst, and no target whose server is among them."""
    servers = targets.loc[targets["kind"] == "server", "name"]
    parts = targets[~targets["server"].isin(servers)].sort_values("relative", kind="stable")
    parts = parts.drop_duplicates(["kind", "name"])
    return parts.assign(label=parts["kind"].astype("str") + " " + parts["name"].astype("str"))


def _slower(table: pd.DataFrame, targets: pd.DataFrame) -> Iterator[str]:
    slower = table[table["verdict"] == "slower"].sort_values("ratio")
    if len(wholes := slower[slower["level"] != "setting"]):
        names = [experiment_name(row) for _, row in wholes.iterrows()]
        yield _with_changes(names, wholes["ratio"])
    elif len(slower):
        yield _with_changes(list(setting_names(table)[slower.index]), slower["ratio"])
    if len(parts := _parts(targets[targets["verdict"] == "slower"])):
        peers = "its" if len(parts) == 1 else "their"
        yield f"against {peers} peers, {_with_changes(list(parts['label']), parts['relative'])}"


def _lost(targets: pd.DataFrame) -> Iterator[str]:
    if lost := list(targets.loc[targets["verdict"] == "lost", "name"]):
        yield f"{some_of(lost, 3)} no longer work{'s' if len(lost) == 1 else ''}"


def _open(table: pd.DataFrame, targets: pd.DataFrame, practical_size: float) -> Iterator[str]:
    yield from _lost(targets)
    least, settings = 1 - practical_size, table["level"] == "setting"
    enough = table[["jobs_a", "jobs_b"]].min(axis=1) >= MIN_JOBS
    still_open = table["ratio"].notna() & ~(enough & (table["ratio_low"] > least))
    if names := [experiment_name(row) for _, row in table[still_open & ~settings].iterrows()]:
        yield f"too little is known of {some_of(names, 3)}"
    elif count := (still_open & settings & (table["ratio"] <= least)).sum():
        yield f"{counted(count, 'setting')} may be slower"
    if len(parts := _parts(pd.concat([targets[targets["verdict"] == "behind"], leads(targets)]))):
        yield f"{_with_changes(list(parts['label']), parts['relative'])} fell behind the others"
    # What is slow enough fails, or never ends.
    if count := (settings & (table["jobs_b"] == 0)).sum():
        yield f"B has no result for {counted(count, 'setting')} of A"


def slowdown_in(table: pd.DataFrame, targets: pd.DataFrame, practical_size: float) -> Slowdown:
    if slower := list(_slower(table, targets)):
        lost = "".join(f" Also, {clause}." for clause in _lost(targets))
        return Slowdown(SLOWER, f"B is slower: {'; '.join(slower)}.{lost}")
    faster = table[(table["verdict"] == "faster") & (table["level"] != "setting")]
    faster = faster.sort_values("ratio", ascending=False)
    names = [experiment_name(row) for _, row in faster.iterrows()]
    gains = f" Faster: {_with_changes(names, faster['ratio'])}." if names else ""
    if doubts := list(_open(table, targets, practical_size)):
        return Slowdown(NOT_RULED_OUT, f"A slowdown is not ruled out: {'; '.join(doubts)}.{gains}")
    sentence = f"B is not slower: on the whole, a loss of {percent(practical_size)} is ruled out"
    unjudged = targets[(targets["kind"] == "target") & (targets["verdict"] == "unknown")]
    if count := unjudged["name"].nunique():
        sentence += f", though not for {counted(count, 'single target')}"
    return Slowdown(NONE, f"{sentence}.{gains}")
