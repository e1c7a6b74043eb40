"""Shifts that came together, on a synthetic year of three file systems."""

import pandas as pd
import pytest

from burstlab.base.times import epoch_seconds
from burstlab.base.units import format_date
from burstlab.topics.history.changes import TIMES
from burstlab.topics.history.events import event_table
from support.histories import day, history, judge

SERIES = {
    ("a", "wide"): (100, [(40, 0.64), (180, 1 / 0.64)]),
    ("a", "spell"): (1, [(40, 2.2), (180, 1 / 2.2)]),
    ("a", "read"): (1, [(180, 0.2)]),
    ("b", "read"): (1, [(175, 0.15)]),
    ("c", "small"): (1, [(260, 0.4), (300, 2.5)]),
}


@pytest.fixture(scope="module")
def judged():
    parts = []
    for seed, ((system, probe), (scale, shifts)) in enumerate(SERIES.items()):
        rows = history(seed, shifts=shifts, kind="skewed", scatter=0.02)
        parts.append(
            rows.assign(system=system, probe=probe, bytes_per_s=rows["bytes_per_s"] * scale)
        )
    return judge(pd.concat(parts, ignore_index=True))


def test_shifts_of_one_week_are_one_event_with_what_changed(judged):
    changes = judged[0].assign(**{name: epoch_seconds(judged[0][name]) for name in TIMES})
    events = event_table(changes, lambda shifts: None)
    assert events[["start", "end"]].map(format_date).to_numpy().tolist() == [
        [day(first), day(last)] for first, last in ((40, 40), (175, 180), (260, 260), (300, 300))
    ]
    event = events.iloc[1]
    assert list(event[["systems", "probes", "shifts", "in_force"]]) == [
        "a;b",
        "read;spell;wide",
        4,
        2,
    ]
    assert event["what_changed"].startswith("read fell 80 % to 85 % on a, b; ")
    for words in ("wide recovered", "spell returned to an old level", "kernel: 5.14 -> 5.15"):
        assert words in event["what_changed"]


def test_the_statement_has_the_deepest_fall_in_force_and_the_costliest_that_is_over(judged):
    finding = judged[1]
    in_force, over, count = finding.statement.split(". ")
    assert "read on b fell 85 %" in in_force
    assert "with it fell read on a by 80 %" in in_force
    assert f"recovered on {day(180)}" in over.partition("wide on a fell")[2]
    assert count == "In all there were 4 falls in 3 events, with 2 still in force."
    assert finding.low < 0.15 < finding.high
