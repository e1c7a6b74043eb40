"""The step that holds the results against each criterion."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import counted, some_of
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.topics.acceptance.left_out import left_out_by
from burstlab.topics.acceptance.outcome import Criterion, Outcome, worst
from burstlab.topics.acceptance.rates import judge_rate
from burstlab.topics.acceptance.spread import judge_spread
from burstlab.topics.acceptance.wording import figure, headline, name_of, required_by, unit_of


def judge_all(
    criteria: Sequence[Criterion],
    results: pd.DataFrame,
    targets: pd.DataFrame,
    planned: Sequence[Sequence[str]],
) -> pd.DataFrame:
    """Another tool's results never stand in for a workload of the config that has their name."""
    borrowed = results["workload"].isin([own[0] for own in planned]) & (
        results["source"] != "burstlab"
    )
    results, rows = results[~borrowed].fillna({"setting": ""}), []
    for criterion in criteria:
        if criterion["targets_within"]:
            judged = judge_spread(criterion, results, targets, planned)
        else:
            judged = judge_rate(criterion, results, planned)
        asked = {"required": required_by(criterion), "unit": unit_of(criterion)}
        rows.append({"criterion": name_of(criterion), **asked, **vars(judged)})
    return pd.DataFrame(rows, columns=columns_of("acceptance"))


def _failure(row: Any) -> str:
    measured, required = figure(row.measured, row.unit), figure(row.required, row.unit)
    if row.unit == "share":
        return f"targets are {measured} apart in {row.workload} {row.operation}, against {required}"
    return f"{row.criterion} is {measured}, against {required}"


def finding_of(table: pd.DataFrame) -> Finding:
    outcome, title = worst(table["verdict"]), headline(list(table["verdict"]))
    rows = list(table[table["verdict"] == outcome].itertuples())
    if outcome == Outcome.PASS:
        return answer(Verdict.YES, title).headed(title)
    if outcome == Outcome.UNDECIDED:
        sentence = f"{title}: {some_of([row.criterion for row in rows], 4)}"
        more = table["more_jobs"].max()
        needs = f"add about {counted(int(more), 'job')}" if more > 0 else "see `burstlab accept`"
        return answer(Verdict.UNKNOWN, sentence, needs).headed(title)
    failures = list(map(_failure, rows[:3]))
    return answer(Verdict.NO, f"{title}: {'; '.join(failures)}").headed(title)


def run(
    results: Path,
    targets: Path,
    table: Path,
    finding: Path,
    criteria: list[Criterion],
    planned: list[list[str]],
    system: str,
    notes: list[Path],
) -> None:
    """`planned` lists the config's workloads, operations and settings, measured or not."""
    every = read_table(results)
    own = every[(every["system"] == system) | (every["source"] == "burstlab")]
    write_table(table, judged := judge_all(criteria, own, read_table(targets), planned))
    verdict = finding_of(judged)
    for sentence in filter(None, (left_out_by(read_table(path)) for path in notes)):
        verdict = replace(verdict, statement=f"{verdict.statement} {sentence}")
    verdict.write(finding)
