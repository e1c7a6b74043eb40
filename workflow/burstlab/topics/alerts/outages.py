"""`outages.csv`: a row for each spell of a probe or a part. Those of one cause share a number."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, format_time
from burstlab.results.catalog import columns_of
from burstlab.results.notebook import Notebook
from burstlab.results.rates import in_own_units
from burstlab.results.series import SILENT_S, Period, have_stopped, whole_history
from burstlab.results.tables import read_table, write_table
from burstlab.topics.alerts.bursts import Bursts, read_bursts
from burstlab.topics.alerts.parts import part_spells
from burstlab.topics.alerts.probes import EVIDENCE_ONLY, observed, probe_spells, repeated
from burstlab.topics.alerts.spells import Result, Spell
from burstlab.topics.alerts.wording import (
    FAILS,
    HISTORY,
    PARTS,
    PEERS,
    SLOW,
    WHOLE,
    State,
    describe,
)

TIMES = ("start", "noticed", "last_seen", "end")
_SAME_JOB_S = 6 * 3600
_SLOWER_THAN_ITS_CAUSE = 3
"""A probe that waits for a slow part is about as slow as that part, and not so many times more."""
_TOGETHER_S = 1.5 * DAY_S
"""An outage that begins during one day's probes reaches the rest of them on the next."""

Row = dict[str, Any]
Silence = Callable[[float], float]
"""Gives the seconds for which the measurements have gone on since a time."""


def _row(kind: str, name: str, direction: str | None, spell: Spell, silence: Silence) -> Row:
    """An outage that lasts is sized by its latest result, and another by its middle one."""
    results, last = spell.results, spell.results[-1]
    timed = sorted((result for result in results if not result.failed), key=lambda r: r.level)
    failed = [result for result in results if result.failed]
    state = State.OPEN if silence((spell.better or results)[-1].start) < SILENT_S else State.UNSEEN
    if spell.over:
        state, last = State.OVER, failed[-1] if failed else timed[len(timed) // 2]
    after = spell.better[-1].level if spell.better else math.inf
    return {
        "kind": kind,
        "name": name,
        "problem": FAILS if last.failed else SLOW,
        "state": state,
        "direction": direction,
        "start": results[0].start,
        "noticed": spell.noticed,
        "last_seen": results[-1].start,
        "end": spell.better[-1].start if spell.over else math.inf,
        "ratio": math.exp(last.level),
        "ratio_after": math.exp(after) if math.isfinite(after) else math.nan,
        "bytes_per_s": last.bytes_per_s,
        "usual_bytes_per_s": last.bytes_per_s / math.exp(last.level),
        "against": HISTORY if spell.has_history else PEERS,
        "results": len(results),
        "failed_results": len(failed),
        "side_effect": False,
        "evidence": last.evidence or None,
    }


def _urgency(row: Row) -> tuple[int, bool, float]:
    order = [State.OPEN, State.UNSEEN, State.OVER]
    return order.index(row["state"]), row["problem"] != FAILS, row["ratio"]


def _one_for_each_part(rows: list[Row]) -> list[Row]:
    """Join a part's spells that overlap, as those of its writes and its reads."""
    joined: list[Row] = []
    for row in sorted(rows, key=lambda row: (row["kind"], row["name"], row["start"])):
        same = joined and all(joined[-1][key] == row[key] for key in ("kind", "name"))
        if not same or row["start"] >= joined[-1]["end"]:
            joined.append(row)
            continue
        lead, other = both = sorted([joined.pop(), row], key=_urgency)
        least = {key: min(one[key] for one in both) for key in ("start", "noticed")}
        most = {
            key: max(one[key] for one in both)
            for key in ("last_seen", "end", "results", "failed_results")
        }
        alike = lead["state"] == other["state"] and lead["direction"] != other["direction"]
        joined.append(lead | least | most | ({"direction": "both"} if alike else {}))
    return joined


def _cause(parts: list[Row], broad: list[Row], result: Result) -> int | None:
    """Return the place of a part that could alone have made a probe this slow, or fail."""

    def is_then(row: Row) -> bool:
        return bool(row["start"] - _SAME_JOB_S <= result.start <= row["last_seen"] + _SAME_JOB_S)

    for place, part in enumerate(parts):
        if result.failed:
            enough = part["failed_results"] > 0
        else:
            enough = not _SLOWER_THAN_ITS_CAUSE * math.exp(result.level) < part["ratio"]
        if enough and is_then(part):
            return None if any(map(is_then, broad)) else place
    return None


def _belongs(row: Row, outage: list[Row]) -> bool:
    first = outage[0]
    if row["start"] - first["start"] <= (
        0 if {row["kind"], first["kind"]} <= {*PARTS} else _SAME_JOB_S
    ):
        return True
    if row["kind"] in PARTS:
        return False
    lasting = [one for one in outage if one["kind"] not in PARTS and one["end"] >= row["start"]]
    soon = row["start"] - first["start"] <= _TOGETHER_S
    return any(soon or one["kind"] == WHOLE for one in lasting)


def _grouped(rows: list[Row]) -> list[list[Row]]:
    outages: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: (row["start"], row["kind"] != WHOLE)):
        if (outage := next((one for one in reversed(outages) if _belongs(row, one)), None)) is None:
            outages.append(outage := [])
        outage.append(row)
    return outages


def _of_system(
    results: pd.DataFrame, bursts: Bursts | None, below: float, silence: Silence
) -> list[list[Row]]:
    parts = [_row(*spell, silence) for spell in part_spells(bursts, below)] if bursts else []
    parts = _one_for_each_part(parts)
    broad = probe_spells(results[results["broad"]], below) if parts else ()
    spans = [_row(kind, name, None, spell, silence) for kind, name, spell, _ in broad]
    probes, effects = [], defaultdict(list)
    shown = results[~(results["probe"].str.startswith(EVIDENCE_ONLY) & results["broad"])]
    for kind, name, spell, cause in probe_spells(shown, below, partial(_cause, parts, spans)):
        row = _row(kind, name, None, spell, silence)
        if cause is None:
            probes.append(row)
        else:
            ending = {key: parts[cause][key] for key in ("state", "end")}
            effects[id(parts[cause])].append(row | ending | {"side_effect": True})
    outages = _grouped(parts + probes)
    return [own + [effect for row in own for effect in effects[id(row)]] for own in outages]


def _is_shown(outage: list[Row], period: Period) -> bool:
    """The period is that of the probes' history, so it hides no part's outage."""
    return any(
        row["kind"] in PARTS or period.meets(row["start"], row["last_seen"]) for row in outage
    )


def outage_table(
    history: pd.DataFrame,
    daily: pd.DataFrame,
    bursts: Bursts | None,
    below: float,
    notebook: Notebook = Notebook(),  # noqa: B008 (It is frozen.)
    period: Period = Period(),  # noqa: B008
) -> pd.DataFrame:
    """Return outages.csv for a `whole_history`, numbered in the order of their start."""
    results, measured = [observed(history[~history["noted"]], daily)], None
    tries = [history[["system", "status"]].assign(start=epoch_seconds(history["start"]))]
    if bursts and len(bursts.rows):
        tries.append(bursts.jobs)
        results.append(repeated(bursts))
        measured = bursts.jobs["system"].iloc[-1]
    tried = pd.concat(tries, ignore_index=True)
    stopped, outages = have_stopped(tried, ["system"], notebook), []
    for system, own in pd.concat(results, ignore_index=True).groupby("system"):
        latest = (tried if (system,) in stopped else own)["start"].max()
        silence = partial(notebook.counted_s, system, end=latest)
        for outage in _of_system(own, bursts if system == measured else None, below, silence):
            span = outage[0]["start"] - _TOGETHER_S, max(row["last_seen"] for row in outage)
            where = {"system": system, "notes": notebook.met([(system, *span)])}
            outages.append([row | where | {"name": row["name"] or system} for row in outage])
    outages = [outage for outage in outages if _is_shown(outage, period)]
    outages.sort(key=lambda outage: outage[0]["start"])
    rows = [row | {"outage": number} for number, own in enumerate(outages, 1) for row in own]
    for row in rows:
        row |= {key: format_time(row[key]) if row[key] < math.inf else None for key in TIMES}
    table = pd.DataFrame(rows, columns=columns_of("outages")).astype({"side_effect": bool})
    table = in_own_units(table, history, ["bytes_per_s", "usual_bytes_per_s"], "name")
    summaries = {own.index[0]: describe(own) for _, own in table.groupby("outage")}
    return table.assign(summary=pd.Series(summaries, dtype="str"))


def run(
    observations: Path,
    others: Path,
    daily: Path,
    pairs: Path,
    runs: Path,
    table: Path,
    below: float,
    period: list[str | None],
    notes: list[dict[str, Any]],
    timezone: str | None,
) -> None:
    attempts = read_table(runs)
    bursts = read_bursts(pairs, attempts) if len(attempts) else None
    history = whole_history(read_table(observations), read_table(others))
    scope = Notebook.of(notes, timezone), Period.of(*period)
    write_table(table, outage_table(history, read_table(daily), bursts, below, *scope))
