"""What the analysis of the whole history found, cut down to what meets a period."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import format_time
from burstlab.design.study import Study
from burstlab.results.catalog import columns_of
from burstlab.review.period import Period
from burstlab.review.series import Tables
from burstlab.topics.triage.answer import answer_of
from burstlab.topics.triage.kept import kept_files

_NEVER = "9999"
_MOST_TRIAGES = 20
_STEADY = ("slow", "slow reads", "slow lately", "episode")
_STRETCH = 3
SUSPECT_COLUMNS = ["system", *columns_of("suspects")[1:], "found_by", "effect_in_period"]


def changes_in(changes: pd.DataFrame, period: Period) -> pd.DataFrame:
    """Return the shifts that may have happened in the period, and earlier regressions that lasted
    into it. `began` says which: `before`, `within` or, by its likeliest date, `after`."""
    days = {name: period.day_of(changes[name]) for name in ("start", "end", "earliest", "latest")}
    until = period.day_of(changes["undone"].fillna(changes["stopped"])).fillna(_NEVER)
    last = days["end"].where(days["end"] > days["latest"], days["latest"])
    lasted = changes["regression"].eq(True) & period.meets(days["start"], until)
    began = pd.Series("within", changes.index).mask(days["end"] < str(period.since), "before")
    began = began.mask(days["start"] >= str(period.before), "after")
    rows = changes.assign(began=began)[period.meets(days["earliest"], last) | lasted]
    return rows.sort_values(["system", "start", "probe"])


def outages_in(outages: pd.DataFrame, changes: pd.DataFrame, period: Period) -> pd.DataFrame:
    """Return each outage's leading row. An open one reaches up to today, unless `changes` tell of
    it as a regression that lasts."""
    falls = changes[changes["regression"].eq(True) & changes["lasting"].eq(True)]
    told = outages.set_index(["system", "name"]).index.isin(
        falls.set_index(["system", "probe"]).index
    )
    outages = outages[~(told & (outages["state"] == "open") & (outages["problem"] != "fails"))]
    last = period.day_of(outages["last_seen"]).mask(outages["state"] == "open", _NEVER)
    met = outages["outage"][period.meets(period.day_of(outages["start"]), last)]
    own = outages[outages["outage"].isin(met) & ~outages["side_effect"].eq(True)]
    leading = own.sort_values("summary", key=pd.isna, kind="stable").drop_duplicates("outage")
    return leading.sort_values(["system", "start"])


def _lowest_stretch(effects: pd.Series) -> float:
    return float(effects.rolling(min(_STRETCH, len(effects))).median().min())


def _of_surveys(table: Tables, period: Period) -> Iterator[dict[str, Any]]:
    """Yield the suspects that showed in the period. One that is slow for long has to have had half
    its loss in a stretch of jobs then: its `first_seen` may be one job that was low by chance."""
    suspects, of_triage = table("suspects"), table("triage_suspects")
    key = ["kind", "name", "problem", "last_seen"]
    suspects = suspects[~suspects.set_index(key).index.isin(of_triage.set_index(key).index)]
    first, last = period.day_of(suspects["first_seen"]), period.day_of(suspects["last_seen"])
    suspects = suspects.assign(seen=period.holds(first) | period.holds(last))
    if (suspects := suspects[period.meets(first, last)]).empty:
        return
    looks = table("part_history")
    looks = looks[period.holds(period.day_of(looks["start"]))]
    for suspect in suspects.to_dict("records"):
        names = suspect["name" if pd.isna(suspect["members"]) else "members"].split(";")
        own = looks[(looks["kind"] == suspect["kind"]) & looks["name"].isin(names)]
        if suspect["direction"] in ("write", "read"):
            own = own[own["direction"] == suspect["direction"]]
        effects = own.sort_values("start").groupby(["name", "direction", "loaded"])["effect"]
        if len(own) and suspect["problem"] in _STEADY:
            showed = min(_lowest_stretch(series) for _, series in effects) <= suspect["effect"] / 2
        else:
            showed = suspect["seen"] or len(looks if suspect["problem"] == "fails" else own) > 0
        if showed:
            yield suspect | {"found_by": "runs", "effect_in_period": effects.median().min()}


def _of_triages(study: Study, table: Tables, period: Period) -> Iterator[dict[str, Any]]:
    """Yield what each triage found in its day, the latest first. The tables have only the last."""
    triages, campaign = table("triages"), study.config.campaign
    runs = triages["run"][period.holds(period.day_of(triages["start"]))]
    files = [study.folder / name for name in kept_files(study.folder, campaign)]
    for run in reversed(list(runs)[-_MOST_TRIAGES:]):
        until = [path for path in files if int(path.name.partition(".")[0]) <= int(run)]
        given = answer_of(study.folder, until, study.joined_names, study.spans_left_out)
        for suspect in given.suspects if given else ():
            first, last = map(format_time, suspect.seen)
            seen = {"first_seen": first, "last_seen": last, "effect_in_period": suspect.effect}
            yield vars(suspect) | seen | {"found_by": "triage"}


def suspects_in(study: Study, table: Tables, period: Period) -> pd.DataFrame:
    """Return each part once, those to act on first."""
    rows = [*_of_surveys(table, period), *_of_triages(study, table, period)]
    suspects = pd.DataFrame(rows, columns=SUSPECT_COLUMNS)
    return suspects.sort_values("severity", kind="stable").drop_duplicates(["kind", "name"])


def looks_in(table: Tables, period: Period) -> int:
    """Return how many jobs of the period held parts against their peers."""
    starts = [table("target_history").drop_duplicates("job")["start"], table("triages")["start"]]
    return sum(int(period.holds(period.day_of(own)).sum()) for own in starts)
