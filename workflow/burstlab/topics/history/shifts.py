"""The step that finds the shifts in all of a history, and tells those of the period."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import counted, format_date, percent, some_of
from burstlab.bursts.facts import FACTS
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.notebook import Notebook
from burstlab.results.series import Period, have_stopped, whole_history
from burstlab.results.tables import read_table
from burstlab.topics.history import histories as judging
from burstlab.topics.history.changes import TIMES, change_table, fit_levels, noted_spans
from burstlab.topics.history.events import event_table
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.regression import judge
from burstlab.topics.history.settings import Changes
from burstlab.topics.history.store import read_observations, write_timed


def _outside(shifts: pd.DataFrame, period: Period) -> Iterator[str]:
    """Name the falls that are not shown, and may bear on the period all the same."""
    falls = shifts[shifts["regression"] & ~period.meets(shifts["start"], shifts["end"])]
    ended = falls["undone"].fillna(falls["stopped"]) < period.since
    kinds = {
        "In force from before this period": (falls["start"] < period.since) & ~ended,
        "Dated after this period, and may have begun in it": (falls["start"] >= period.before)
        & (falls["earliest"] < period.before),
    }
    for words, which in kinds.items():
        named = [
            f"{fall.probe} on {fall.system} ({percent(fall.total_ratio - 1, '+')}, "
            f"{format_date(fall.start)})"
            for fall in falls[which].sort_values("total_ratio").itertuples()
        ]
        if named:
            yield f"{words}: {some_of(named, 3)}."


def _nothing_shown(history: pd.DataFrame, *notes: str) -> Finding:
    """Answer for a history of which no row is left to show."""
    if len(kept := history[~history["noted"]]):
        first, last = map(format_date, kept["start"].agg(["min", "max"]))
        sentence = f"the period has no observation; the history runs from {first} to {last}"
        needs = "change `since` or `before` under `analysis.year.rows`"
        return answer(Verdict.UNKNOWN, sentence, needs, *notes)
    sentence = f"the notes leave out all there is, which is {counted(len(history), 'observation')}"
    return answer(Verdict.UNKNOWN, sentence, "measure on days that no note leaves out", *notes)


def run(
    observations: Path,
    others: Path,
    incomplete: Path,
    files: Path,
    filters: Path,
    table: Path,
    events: Path,
    histories: Path,
    finding: Path,
    practical_size: float,
    changes: dict[str, Any],
    period: list[str | None],
    notes: list[dict[str, Any]],
    timezone: str | None,
) -> None:
    settings, notebook = Changes(**changes), Notebook.of(notes, timezone)
    wanted = list(dict.fromkeys([*FACTS, *settings.facts]))
    shown = read_observations(observations, wanted)
    history = whole_history(shown, read_observations(others, wanted))
    partial = read_observations(incomplete)
    stopped = have_stopped(pd.concat([history, partial]), SERIES, notebook)
    shown_period = Period.of(*period)
    went_on = history.loc[history["start"] >= shown_period.before].query("status != 'missed'")
    scope = judging.Scope(shown_period, notebook, stopped - {*went_on.set_index(SERIES).index})
    probes = fit_levels(history[~history["noted"]], settings, stopped)
    recorded = [fact for fact in wanted if fact in history]
    every = change_table(probes, recorded, settings, practical_size, partial)
    shifts = every[scope.period.meets(every["start"], every["end"])]
    shifts = shifts.assign(
        event=shifts["event"].rank(method="dense").astype(int),
        notes=[notebook.met([span]) for span in noted_spans(shifts, settings)],
    )
    judged = judging.history_table(shown, probes, shifts, settings, practical_size, scope)
    remarks = [
        *_outside(every, scope.period),
        *(
            f"Left out: {file.path}: {file.problem}."
            for file in read_table(files).dropna(subset="problem").itertuples()
        ),
        *(
            f"No observation has the column `{fact}` that `analysis.year.changes.facts` names."
            for fact in settings.facts
            if fact not in history
        ),
    ]
    if history.empty and (left_out := read_table(filters)["left_out"].sum()):
        remarks.append(
            f"The settings under `analysis.year.rows` leave out all {left_out:,} there are."
        )
    write_timed(table, shifts, TIMES)
    grouped = event_table(shifts, lambda own: notebook.met(noted_spans(own, settings)))
    write_timed(events, grouped, ("start", "end", "earliest"))
    write_timed(histories, judged, judging.TIMES)
    if shown.empty and len(history):
        return _nothing_shown(history, *remarks).write(finding)
    judge(judged, shifts, settings, practical_size, *remarks, scope=scope).write(finding)
