"""A comparison as one page. Like the report, it is made to be sent, so it has pseudonyms."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from burstlab.base.units import counted, format_date, percent
from burstlab.pages.render import records, render
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.topics.compare import wording
from burstlab.topics.compare.differences import differences_between, known_on_both
from burstlab.topics.compare.load import LEFT_OUT, Side
from burstlab.topics.compare.slowdown import NONE, SLOWER, slowdown_in
from burstlab.topics.compare.targets import VERDICTS, leads

_WIDEST = 4
"""A bar shows ratios up to this factor either way."""
_BAR_PIXELS = 150


class _Bars:
    """Places ratios along a small logarithmic axis, which all rows of a table share."""

    def __init__(self, ratios: pd.Series, practical_size: float) -> None:
        largest = ratios.dropna().map(math.log).abs().max() if ratios.count() else 0
        self._half = min(max(1.3 * largest, math.log(1.5)), math.log(_WIDEST))
        self.band = self.x(1 - practical_size), self.x(1 + practical_size)
        self.width = _BAR_PIXELS
        self.ends = percent(math.exp(-self._half) - 1, "+"), percent(math.expm1(self._half), "+")

    def x(self, ratio: float) -> float:
        share = min(max(math.log(max(ratio, 1e-9)) / self._half, -1), 1)
        return round(_BAR_PIXELS / 2 + share * (_BAR_PIXELS / 2 - 4), 1)


def _figures(row: pd.Series, name: str) -> dict[str, Any]:
    value, low, high = (row[f"{name}{end}"] for end in ("", "_low", "_high"))
    return {
        "verdict": row["verdict"],
        "reason": row["reason"],
        **{side: wording.rate_of(row, side) for side in "ab"},
        "ratio": None if math.isnan(value) else value,
        "ends": None if math.isnan(low) else (low, high),
        "interval": "" if math.isnan(value) else wording.interval(low, high),
        "jobs": "" if pd.isna(row["jobs_a"]) else f"{row['jobs_a']}, {row['jobs_b']}",
    }


def _rows(table: pd.DataFrame, names: pd.Series) -> list[dict[str, Any]]:
    order = table.assign(verdict=table["verdict"].map(VERDICTS.index), lone=table["ratio"].isna())
    table = table.loc[order.sort_values(["lone", "verdict", "ratio"]).index]
    return [
        {"name": names[label], "needs": row["needs"], **_figures(row, "ratio")}
        for label, row in table.iterrows()
    ]


def _parts(targets: pd.DataFrame) -> list[dict[str, Any]]:
    lead = targets.index.isin(leads(targets).index)
    described = targets[["kind", "name", "server", "direction"]].fillna("")
    return [
        {**names, **_figures(row, "relative"), "own": row["ratio"], "lead": is_lead}
        | {"alone": wording.interval(row["alone_low"], row["alone_high"])}
        for (_, row), names, is_lead in zip(
            targets.iterrows(), records(described), lead, strict=True
        )
    ]


def _in_order(name: str) -> list[str]:
    return [part.zfill(12) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _maps(parts: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, list[dict[str, Any]]]]]:
    """For each direction, the targets by server. One that was lost is in every map."""
    targets = [part for part in parts if part["kind"] == "target"]
    lost = {part["name"]: part for part in targets if part["verdict"] == "lost"}
    for direction in sorted({part["direction"] for part in targets} - {""}, reverse=True):
        own = {
            part["name"]: part for part in targets if part["direction"] in (direction, "")
        } | lost
        servers: dict[str, list[dict[str, Any]]] = {}
        for part in sorted(
            own.values(), key=lambda part: [*map(_in_order, (part["server"], part["name"]))]
        ):
            servers.setdefault(part["server"], []).append(part)
        yield direction, servers


def _bases(targets: pd.DataFrame) -> Iterator[str]:
    keys = ["direction", "class", "experiment", "setting"]
    for (direction, kind, experiment, setting), rows in targets[
        targets["kind"] == "target"
    ].groupby(keys):
        which = counted(len(rows), "target") + (f" of {kind}" if kind else "")
        yield (
            f"{direction.capitalize()}s of {which}, in {experiment} {wording.in_short(setting)}: "
            f"the middle one changed by {percent(rows['peers_ratio'].iloc[0] - 1, '+')}."
        )


def _side(side: Side, names: Names | None) -> dict[str, str]:
    config, instances = side.study.config, side.instances
    system = config.filesystem.system
    return {
        "system": names.text(system) if names else system,
        "name": side.name,
        "study": side.study.folder.name,
        "jobs": wording.jobs_and_dates(instances, format_date),
    }


def _names(a: Side, b: Side) -> Names | None:
    """One key for both sides, so that the same name never looks like a difference."""
    if a.study.config.report.names and b.study.config.report.names:
        return None
    first, second = (Names.of_study(side.study.folder) for side in (a, b))
    words, paths = {**first.words, **second.words}, first.odd_paths | second.odd_paths
    both = replace(first, words=words, odd_paths=paths)
    return both.knowing([side.provenance["configs"] for side in (a, b)])


def _tally(verdicts: pd.Series) -> list[tuple[str, int]]:
    counts = verdicts.value_counts()
    return [(verdict, counts[verdict]) for verdict in VERDICTS if verdict in counts]


def comparison_page(
    a: Side, b: Side, table: pd.DataFrame, targets: pd.DataFrame, notes: list[str]
) -> str:
    names, practical_size = _names(a, b), a.study.config.analysis.practical_size
    if names:
        a, b = (replace(side, provenance=names.document(side.provenance)) for side in (a, b))
    unlike = known_on_both(differences_between(a, b), [a.is_recorded, b.is_recorded])
    if names:
        table, targets, unlike = (
            with_pseudonyms(names, "", rows) for rows in (table, targets, unlike)
        )
        notes = names.document(notes)
    slowdown = slowdown_in(table, targets, practical_size)
    settings, wholes = (table[(table["level"] == "setting") == own] for own in (True, False))
    whole_names = {label: wording.whole_name(row, settings) for label, row in wholes.iterrows()}
    parts, sides = _parts(targets), [_side(side, names) for side in (a, b)]
    # A target counts once: by its worst verdict, and as `same` only if it is in both directions.
    single = targets[targets["kind"] == "target"]
    single = single.sort_values("verdict", key=lambda own: own == "same", kind="stable")
    single = single.drop_duplicates("name")
    return render(
        "topics/compare/page.html.j2",
        f"before and after on {sides[1]['system']}",
        synthetic=a.study.config.synthetic,
        styles=["topics/compare/page.css"],
        a=sides[0],
        b=sides[1],
        severity={SLOWER: "problem", NONE: "fine"}.get(slowdown.code, "watch"),
        answer=slowdown.sentence,
        practical_size=practical_size,
        caveat=table["caveat"].iloc[0],
        wholes=_rows(wholes, pd.Series(whole_names)),
        settings=_rows(settings, wording.setting_names(table)),
        bars=_Bars(table["ratio"], practical_size),
        setting_tally=_tally(settings["verdict"][settings["ratio"].notna()]),
        parts=parts,
        part_bars=_Bars(targets["relative"], practical_size),
        target_tally=_tally(single["verdict"]),
        maps=list(_maps(parts)),
        bases=list(_bases(targets)),
        target_notes=list(wording.target_notes(targets)),
        differences=records(unlike),
        unrecorded=[name for name, side in (("A", a), ("B", b)) if not side.is_recorded],
        notes=notes,
        left_out=[line for line in notes if line.partition(": ")[2].startswith(LEFT_OUT)],
        real_names=not names,
    )
