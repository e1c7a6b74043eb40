"""Judge every node, target and server, and rank the suspects."""

from burstlab.analysis.components import PAIR_COLUMNS, judge_components
from burstlab.analysis.slow_components import finding
from burstlab.analysis.suspects import rank_suspects
from burstlab.store.findings import write_finding
from burstlab.store.pairs import read_frame
from burstlab.store.scores import read_scores
from burstlab.store.tables import write_table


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
