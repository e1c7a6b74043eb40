"""Find each probe's shifts, and judge whether there was a regression."""

from typing import Any

from burstlab.bursts.provenance import FACTS
from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table
from burstlab.topics.history.changes import TIMES, change_table, fit_levels
from burstlab.topics.history.regression import finding, history_table
from burstlab.topics.history.settings import Changes
from burstlab.topics.history.store import read_observations, write_timed


def run(practical_size: float, **changes: Any) -> None:
    settings = Changes(**changes)
    wanted = list(dict.fromkeys([*FACTS, *settings.facts]))
    observations = read_observations(wanted)
    probes = fit_levels(observations, settings)
    shifts = change_table(
        probes, [it for it in wanted if it in observations], settings, practical_size
    )
    table = history_table(observations, probes, shifts, settings, practical_size)
    notes = [
        f"Left out: {file.path}: {file.problem}."
        for file in read_table("observation_files").dropna(subset="problem").itertuples()
    ]
    if observations.empty and (left_out := read_table("observation_filters")["left_out"].sum()):
        notes.append(
            f"The settings under `analysis.year.rows` leave out all {left_out:,} there are."
        )
    notes += [
        f"No observation has the column `{fact}` that `analysis.year.changes.facts` names."
        for fact in settings.facts
        if fact not in observations
    ]
    write_timed("changes", shifts, TIMES)
    write_timed("histories", table, ("start", "end", "last_result"))
    write_finding("regression", vars(finding(table, shifts, settings, practical_size, *notes)))
