"""An outage in words: what, how much, since when, and on what evidence."""

from collections.abc import Iterator
from enum import StrEnum

import pandas as pd

from burstlab.base.units import counted, format_rate, listed, percent, some_of
from burstlab.base.units import to_the_minute as minute
from burstlab.results.rates import counts_operations, format_operations, rate_of

SLOW, FAILS = "slow now", "fails"
HISTORY, PEERS = "history", "peers"
PROBE, WHOLE = "probe", "filesystem"
PARTS = ("node", "server", "target")


class State(StrEnum):
    OPEN = "open"
    OVER = "over"
    UNSEEN = "unseen"
    """It was not over when it was last measured, which is long ago."""


def _subject(rows: pd.DataFrame, most: int = 8) -> tuple[str, bool]:
    """Return such as `targets a, b on scratch`, and whether that is several."""
    system = rows["system"].iloc[0]
    if (rows["kind"] == WHOLE).any():
        return system, False
    clauses = []
    for kind, own in rows.groupby("kind"):
        names = list(own["name"].unique())
        clauses.append(f"{kind}{'s' if len(names) > 1 else ''} {some_of(names, most)}")
    return f"{listed(clauses)} on {system}", rows["name"].nunique() > 1


def _measure(rows: pd.DataFrame) -> str:
    """Metadata probes count operations. An outage that takes in both kinds is of `speed`."""
    is_metadata = counts_operations(rows)
    if not is_metadata.any():
        return "bandwidth"
    is_broad = rows["bytes_per_s"].notna().any() or (rows["kind"] == WHOLE).any()
    return "speed" if is_broad else "operation rate"


def _rates(row: pd.Series) -> str:
    """Return a row's rate against its usual one, or nothing if it has none."""
    for unit, in_words in (("bytes_per_s", format_rate), ("ops_per_s", format_operations)):
        if pd.notna(row.get(unit)):
            return f"{in_words(row[unit])} against {in_words(row[f'usual_{unit}'])}"
    return ""


def _size(rows: pd.DataFrame, several: bool, measure: str) -> str:
    low, high = (percent(ratio) for ratio in rows["ratio"].agg(["min", "max"]))
    size, first = low if low == high else f"{low} to {high}", rows.iloc[0]
    its = "their" if several else "its"
    whose = f"{its} peers'" if (rows["against"] == PEERS).all() else f"{its} usual"
    ways = set(rows["direction"].dropna())
    words = f"at {size} of {whose} {f'{ways.pop()} ' if ways in ({'read'}, {'write'}) else ''}"
    rates = _rates(first) if len(rows) == 1 else ""
    return f"{words}{measure} ({rates})" if rates else f"{words}{measure}"


def _evidence(rows: pd.DataFrame) -> Iterator[str]:
    lead = rows.sort_values("ratio", na_position="first", kind="stable").iloc[0]
    if (rows["kind"] == WHOLE).any():
        yield rows.loc[rows["kind"] == WHOLE, "evidence"].iloc[-1]
        for _, row in rows[(rows["kind"] == PROBE) & rate_of(rows).notna()][:1].iterrows():
            yield f"{row['name']} got {_rates(row)}"
    elif pd.notna(lead["evidence"]):
        yield f"{lead['name']}: {lead['evidence']}" if len(rows) > 1 else lead["evidence"]


def _sentence(rows: pd.DataFrame) -> str:
    """Of rows with one problem, which are all parts, or none."""
    subject, several = _subject(rows)
    main = rows[rows["kind"] == WHOLE] if (rows["kind"] == WHOLE).any() else rows
    lasts = (rows["state"] == State.OPEN).any()
    if rows["problem"].iloc[0] == FAILS:
        claim = ("fail" if several else "fails") if lasts else "failed"
    else:
        be = (("was", "were"), ("is", "are"))[int(lasts)][several]
        claim = f"{be} {_size(main, several, _measure(rows))}"
    first, last = minute(main["start"].min()), minute(main["last_seen"].max())
    when = (
        f"since {first}" if lasts else f"at {first}" if first == last else f"from {first} to {last}"
    )
    words = f"{subject} {claim} {when} UTC"
    if (results := int(main["results"].max())) > 1:
        words += f", {'on' if main['kind'].iloc[0] == WHOLE else 'in'} "
        words += counted(results, "day" if main["kind"].iloc[0] == WHOLE else "result")
    if evidence := "; ".join(_evidence(rows)):
        words += f": {evidence}"
    if lasts:
        return words
    if (main["state"] != State.OVER).all():
        return f"{words}. There is no later word on whether that is over"
    after = main["ratio_after"].median()
    level = "Working again" if pd.isna(after) else f"Back at {percent(after)}"
    return f"{words}. {level} on {minute(main['end'].dropna().max())} UTC"


def describe(rows: pd.DataFrame) -> str:
    """Return some rows of one outage in outages.csv as sentences, failures first."""
    own, effects = rows[~rows["side_effect"]], rows[rows["side_effect"]]
    groups = own.groupby([own["problem"], own["kind"].isin(PARTS)])
    first, *others = (_sentence(group) for _, group in groups)
    sentences = [first, *(f"Also, {other}" for other in others)]
    if probes := list(effects.loc[effects["kind"] == PROBE, "name"].unique()):
        sentences.append(f"That may explain the poor results of {some_of(probes, 4)}")
    if noted := "; ".join(own["notes"].dropna().unique()):
        sentences.append(f"Noted for that time: {noted}")
    return f"{'. '.join(sentences)}."


def heading(rows: pd.DataFrame) -> str:
    """Return what an alert's line starts with, in lower case."""
    own = rows[~rows["side_effect"]]
    if len(lasting := own[own["state"] == State.OPEN]):
        return FAILS if (lasting["problem"] == FAILS).any() else SLOW
    return "failed" if (own["problem"] == FAILS).any() else "was slow"
