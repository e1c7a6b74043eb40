"""A verdict on every target, server and node, beside its LEB and PEB."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from burstlab.results.catalog import columns_of
from burstlab.stats import grouping
from burstlab.stats.grouping import Ints
from burstlab.topics.variation.failures import failures
from burstlab.topics.variation.problems import Problem
from burstlab.topics.variation.score_file import KINDS, Scores
from burstlab.topics.variation.verdicts import View

SUMMARIES = ("min", "median", "mean", "max")
PAIR_COLUMNS = ["attempt_row", "job", *KINDS, "write", "status", "cached", "leb", "peb"]
_OF_READS = [
    *("effect", "effect_low", "effect_high", "verdict", "jobs", "survey"),
    *("tested_bytes_per_s", "held_by", "headroom", "light", "loss"),
]
_UNSEEN = {"verdict": "untested", "jobs": 0, "confounded_with": "", "linked": True}
_PRECEDENCE = ["slow", "inherited", "confounded", "in doubt", "normal", "too_few", "untested"]
_OF_THE_FINDING = [f"{of}{name}" for of in ("", "read_") for name in _OF_READS[-4:]]
_OF_FAILURES = ["first_failed_job", "last_failed_job", "failed_direction"]


def _summary(pairs: pd.DataFrame, kind: str, runs: Ints) -> pd.DataFrame:
    member = pairs[kind].to_numpy()
    groups = pairs[["leb", "peb"]].groupby(member)
    table = groups.agg(list(SUMMARIES)).astype(float).round(7)
    table.columns = ["_".join(column) for column in table.columns]
    in_run = grouping.of_group(member, grouping.numbered(runs, member))
    scored = (~pairs["cached"]).groupby(member).sum()
    return table.assign(runs=pd.Series(in_run).value_counts(), pairs=scored)


def _in_direction(views: Sequence[View], kind: str, practical_size: float) -> pd.DataFrame:
    """Each part's row from the view that says most about it, and the heavier of two that agree."""
    parts = []
    for view in sorted(views, key=lambda view: (not view.adaptive, not view.loaded)):
        table, signs = view.tables[kind], view.signs[kind]
        lately = {n: sign for n, sign in signs.items() if sign.problem == Problem.SLOW_LATELY}
        table = table.assign(
            slow_lately_jobs=pd.Series({n: len(sign.low) for n, sign in lately.items()}),
            lately_effect=pd.Series({n: np.expm1(sign.level) for n, sign in lately.items()}),
        )
        low = table["listed"] | (table["effect"] < -practical_size)
        says = table["verdict"].mask(low & (table["verdict"] == "too_few"), "in doubt")
        parts.append(table.assign(precedence=says.map(_PRECEDENCE.index)))
    if not parts:
        return pd.DataFrame()
    rows = pd.concat(parts).sort_values("precedence", kind="stable")
    rows = rows[~rows.index.duplicated()].sort_index()
    kept_up = [
        part["tested_bytes_per_s"].where(part["precedence"] > _PRECEDENCE.index("in doubt"))
        for part in parts
    ]
    for view in views:
        if view.adaptive and kind == "target":
            rows[["survey", "loss"]] = view.tables[kind][["survey", "loss"]]
    return rows.assign(tested_bytes_per_s=pd.concat(kept_up, axis=1).max(axis=1))


def judge_components(
    scores: Scores, views: Sequence[View], run_of_attempt: Ints, practical_size: float
) -> pd.DataFrame:
    """One row for each component that an unstriped, unshared pair was on. It has the columns of
    components.csv, and some more for the finding."""
    pairs, parts = scores.pairs, []
    failed = failures(pairs, {kind: len(scores.components(kind)) for kind in KINDS})
    runs = run_of_attempt[pairs["attempt_row"]]
    for kind in KINDS:
        writes, reads = (
            _in_direction([view for view in views if view.direction == of], kind, practical_size)
            for of in ("write", "read")
        )
        table = scores.components(kind).join(_summary(pairs, kind, runs), how="inner")
        table = table.join([writes, reads.filter(_OF_READS).add_prefix("read_")])
        parts.append(table.join(failed[kind], how="inner").sort_values("name").assign(kind=kind))
    table = pd.concat(parts, ignore_index=True)
    table = table.reindex(columns=[*columns_of("components"), *_OF_THE_FINDING, *_OF_FAILURES])
    counts = dict.fromkeys(("jobs", "read_jobs", "slow_lately_jobs", "recovered_jobs"), 0)
    texts = dict.fromkeys(("verdict", "read_verdict", "confounded_with", "linked"), object)
    table = table.astype(texts).fillna(_UNSEEN | counts | {"read_verdict": "untested"})
    return table.astype(dict.fromkeys(counts, int) | {"linked": bool})
