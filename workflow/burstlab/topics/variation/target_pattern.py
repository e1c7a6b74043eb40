"""Whether speed follows target numbering (after Xie et al. 2020, section 5.2).

A pattern has to pass two tests. Shuffled numberings must rarely give so good an arrangement, which
rules out a few slow targets that lie together by chance. And it must hold from job to job, which
rules out a server that was busy for a while.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.units import percent, some_of
from burstlab.machine.topology.numbering import target_numbers
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import grouping, intervals
from burstlab.stats.grouping import Flags, Floats
from burstlab.stats.intervals import ALPHA, MIN_JOBS, Estimate
from burstlab.stats.wording import change_in
from burstlab.topics.variation.arrangements import Arrangement, search
from burstlab.topics.variation.score_file import in_whole_sweeps

FEWEST_TARGETS = 12
_MOST_PATTERNS = 4
_SPARSEST = 20
"""The numbers may span this many times as many as there are targets."""
_CUTOFF = 0.3
_MOST_MEMBERS = 0.7
"""The share of a pattern's targets that have to show at least half of its effect."""


def _enough_members(targets: int) -> int:
    return min(8, targets // 4)


def _describe(pattern: Arrangement, names: list[str], inside: bool) -> str:
    if not pattern.period:
        return f"{'' if inside else 'all but '}the targets from {names[0]} to {names[-1]}"
    if pattern.length == 1:
        which = f"one target in every {pattern.period}"
    elif 2 * pattern.length == pattern.period:
        which = f"every other block of {pattern.length} targets"
    else:
        which = f"one block of {pattern.length} targets in every {pattern.period}"
    return f"{'' if inside else 'all but '}{which}, starting at {names[0]}"


class _Levels:
    """Each target's level in each job, less the patterns found so far."""

    def __init__(self, history: pd.DataFrame, targets: pd.DataFrame) -> None:
        self.targets = targets
        history = history[history["target"].isin(targets.index)]
        self.target = targets.index.get_indexer(history["target"])
        self.job = pd.factorize(history["job"])[0]
        self.logs = np.log(np.maximum(1 + history["effect"].to_numpy(float), 1e-4))
        self.logs -= np.median(self.logs)
        cutoff = grouping.huber_cutoff(self.logs, self.job)
        self.logs = grouping.as_difference(self.logs, grouping.sizes(self.job), cutoff)

    def by_target(self) -> Floats:
        """Each target's level, clipped: one very slow target must not make a pattern by itself."""
        levels = grouping.levels(self.logs, self.target, _CUTOFF, len(self.targets))
        return np.clip(levels - np.median(levels), -_CUTOFF, _CUTOFF)

    def contrast(self, members: Flags, tests: int) -> Estimate:
        jobs = self.job.max() + 1
        inside, outside = (
            grouping.levels(self.logs[rows], self.job[rows], _CUTOFF, jobs)
            for rows in (members[self.target], ~members[self.target])
        )
        return intervals.geometric_mean(pd.Series(inside - outside), tests)

    def take_off(self, members: Flags, estimate: Estimate) -> None:
        self.logs[members[self.target]] -= math.log(estimate.value) if estimate.jobs else 0

    def described(self, members: Flags, estimate: Estimate) -> dict[str, object]:
        names = self.targets.index[members]
        return {**estimate.columns("ratio"), "targets": len(names), "names": ";".join(names)}

    def row(self, pattern: Arrangement, tests: int) -> tuple[dict[str, object], Flags, Estimate]:
        """An arrangement's row, members and ratio, with the slower side as the members."""
        numbers = self.targets["number"].to_numpy()
        inside = self.contrast(pattern.holds(numbers), 1).value <= 1
        if not inside and 2 * pattern.length == pattern.period:
            first = (pattern.first + pattern.length - numbers[0]) % pattern.period + numbers[0]
            pattern, inside = Arrangement(int(first), pattern.length, pattern.period), True
        beyond = numbers[~pattern.holds(numbers)]
        if not (inside or pattern.period) and not beyond[0] < pattern.first < beyond[-1]:
            pattern, inside = Arrangement(int(beyond[0]), int(np.ptp(beyond)) + 1), True
        members = pattern.holds(numbers) == inside
        estimate = self.contrast(members, tests)
        names = list(self.targets.index[pattern.holds(numbers)])
        row = vars(pattern) | self.described(members, estimate)
        row["description"] = _describe(pattern, names, inside)
        return row, members, estimate

    def outcome(self, members: Flags) -> str:
        inside, servers = self.targets[members], self.targets["server"]
        if (inside["verdict"] == "confounded").mean() > 0.5:
            return "confounded"
        shares = inside["server"].value_counts() / len(inside)
        whole = (members[servers == server].mean() > 0.8 for server in shares.index[shares > 0.8])
        return "one server" if any(whole) else "pattern"


def numbered_targets(history: pd.DataFrame, components: pd.DataFrame) -> pd.DataFrame | None:
    """The targets in enough jobs, by name and in order. None if their names hold no numbering."""
    jobs = history.groupby("target")["job"].size()
    if (numbers := target_numbers(list(jobs.index))) is None:
        return None
    targets = components[components["kind"] == "target"].set_index("name")
    described = targets[["server", "verdict", "linked"]]
    table = pd.DataFrame({"number": numbers}, index=jobs.index).join(described.replace("", None))
    table = table[jobs >= MIN_JOBS].sort_values("number")
    if len(table) and np.ptp(table["number"]) > _SPARSEST * len(table):
        table["number"] = range(len(table))
    return table


def find_patterns(history: pd.DataFrame, targets: pd.DataFrame | None) -> pd.DataFrame:
    """Search for the clearest pattern, take it off, and repeat. A row's `outcome` is `pattern`,
    `one server`, `confounded`, or `largest` for the greatest difference that is left."""
    if targets is None or len(targets) < FEWEST_TARGETS:
        return pd.DataFrame(columns=columns_of("target_pattern"))
    levels, rows = _Levels(history, targets), []
    if len(slow := targets.loc[targets["verdict"] == "inherited", "server"].unique()) == 1:
        members = (targets["server"] == slow[0]).to_numpy(bool)
        row = levels.described(members, estimate := levels.contrast(members, 1))
        rows.append({**row, "outcome": "one server", "description": f"the targets of {slow[0]}"})
        levels.take_off(members, estimate)
    for turn in range(_MOST_PATTERNS + 1):
        values = levels.by_target()
        result = search(targets["number"].to_numpy(), values, _enough_members(len(targets)))
        if result.p_value > ALPHA or turn == _MOST_PATTERNS:
            break
        row, members, estimate = levels.row(result.best, result.candidates)
        halfway = np.median(values[~members]) + math.log(estimate.value) / 2
        shared = (values[members] < halfway).mean() >= _MOST_MEMBERS
        if not (estimate.jobs >= MIN_JOBS and estimate.high < 1 and shared):
            break
        rows.append({**row, "outcome": levels.outcome(members), "p_value": result.p_value})
        levels.take_off(members, estimate)
    # The largest of many differences overstates itself, so its plain interval is on the safe side.
    rows.append({**levels.row(result.largest, 1)[0], "outcome": "largest"})
    return pd.DataFrame(rows, columns=columns_of("target_pattern"))


def judge(patterns: pd.DataFrame, targets: pd.DataFrame | None, practical_size: float) -> Finding:
    if targets is None:
        sentence = "the targets' names hold no common numbering"
        return answer(Verdict.UNKNOWN, sentence, "name them alike, with a number each")
    if patterns.empty:
        return answer(
            Verdict.UNKNOWN,
            f"a pattern needs {FEWEST_TARGETS} targets that were each compared with others in "
            f"{MIN_JOBS} jobs, and there are {len(targets)}",
            "measure more targets, or add runs of many_pairs or target_survey",
        )

    def figure(row: pd.Series) -> str:
        return f"on {row['description']}, bandwidth is {change_in(row)} against the rest"

    large = patterns["ratio"] <= 1 - practical_size
    real = patterns[patterns["outcome"] == "pattern"]
    shown = real[large[real.index]]
    others = real[real["ratio"] < 1 - practical_size / 3].drop(shown.index[:1])
    notes = [f"Also, {figure(row)}." for _, row in others.iterrows()]
    for names in patterns.loc[(patterns["outcome"] == "one server") & large, "names"]:
        notes.append(f"Left aside, since they are one server's: {some_of(names.split(';'))}.")
    if len(shown):
        return answer(Verdict.YES, f"speed follows numbering: {figure(shown.iloc[0])}", "", *notes)
    if len(paired := patterns[(patterns["outcome"] == "confounded") & large]):
        sentence = f"{figure(paired.iloc[0])}, but that may be due to the nodes that wrote to them"
        return answer(Verdict.UNKNOWN, sentence, "pair the targets with other nodes", *notes)
    if not targets["linked"].all():
        why = "the targets were only ever compared within groups, so a slow group would not show"
        needs = "measure them in groups that change, as many_pairs does"
        return answer(Verdict.UNKNOWN, why, needs, *notes)
    rest = patterns[patterns["outcome"] != "one server"]
    worst = rest.loc[rest["ratio_low"].fillna(0).idxmin()]
    notes = [note for note in notes if figure(worst) not in note]
    if worst["jobs"] >= MIN_JOBS and worst["ratio_low"] > 1 - practical_size:
        sentence = (
            f"no run or repeating block of {_enough_members(len(targets))} or more targets differs "
            f"by {percent(practical_size)}: at most, {figure(worst)}"
        )
        return answer(Verdict.NO, sentence, "", *notes)
    sentence = f"a pattern is neither shown nor ruled out: {figure(worst)}"
    if worst["outcome"] == "largest":
        sentence += ", but among so many arrangements that may be chance"
    return answer(Verdict.UNKNOWN, sentence, "add runs of many_pairs or target_survey", *notes)


def run(history: Path, components: Path, table: Path, finding: Path, practical_size: float) -> None:
    by_job, judged = read_table(history), read_table(components)
    if judged["survey"].notna().any():
        by_job = by_job[in_whole_sweeps(by_job)]
    targets = numbered_targets(by_job, judged)
    patterns = find_patterns(by_job, targets)
    write_table(table, patterns)
    judge(patterns, targets, practical_size).write(finding)
