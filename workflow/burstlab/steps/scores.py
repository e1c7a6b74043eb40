"""Score every unstriped, unshared pair."""

from burstlab.base.times import iso_times
from burstlab.bursts.pairs import read_frame
from burstlab.results.tables import keep_parsed, read_table, write_table
from burstlab.topics.variation.score_file import write_scores
from burstlab.topics.variation.scores import (
    INSTANCE_COLUMNS,
    PAIR_COLUMNS,
    by_target_and_job,
    score_pairs,
)


def run(classes: dict[str, list[str]]) -> None:
    columns = {"pairs": PAIR_COLUMNS, "instances": INSTANCE_COLUMNS}
    tables = {
        name: read_frame(name, columns.get(name))
        for name in ("pairs", "instances", "attempts", "targets", "nodes")
    }
    scores = score_pairs(tables, read_table("runs")["counted"], classes)
    write_scores(scores)
    history = by_target_and_job(scores)
    write_table("target_history", history.assign(start=iso_times(history["start"])))
    keep_parsed("target_history")
