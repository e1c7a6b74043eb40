"""Score on later jobs the targets that earlier ones would have avoided."""

from burstlab.analysis.predictable import PAIR_COLUMNS, finding, gains
from burstlab.store.findings import write_finding
from burstlab.store.scores import read_scores
from burstlab.store.tables import read_table, write_table


def run(practical_size: float) -> None:
    table = gains(read_scores(*PAIR_COLUMNS).pairs, practical_size)
    write_table("predictable", table)
    found = finding(table, read_table("components"), read_table("persistence"), practical_size)
    write_finding("predictable", vars(found))
