"""Judge every node, target and server, and rank the suspects."""

from burstlab.bursts.pairs import read_frame
from burstlab.results.finding_files import write_finding
from burstlab.results.tables import write_table
from burstlab.topics.variation.components import PAIR_COLUMNS, judge_components
from burstlab.topics.variation.score_file import read_scores
from burstlab.topics.variation.slow_components import finding
from burstlab.topics.variation.suspects import rank_suspects


def run(practical_size: float, classes: list[str]) -> None:
    attempts = read_frame("attempts", ["experiment", "design", "run", "job"])
    runs = attempts.groupby(["experiment", "design", "run"]).ngroup().to_numpy("i4")
    components = judge_components(read_scores(*PAIR_COLUMNS), runs, practical_size)
    unusable = read_frame("unusable").join(attempts["job"], on="attempt_row")
    unusable = unusable.join(read_frame("targets", ["name", "unusable"]), on="target")
    suspects = rank_suspects(components, unusable)
    write_table("components", components)
    write_table("suspects", suspects)
    unused = sorted(set(classes) - set(components["class"]))
    write_finding("slow_components", vars(finding(components, suspects, practical_size, unused)))
