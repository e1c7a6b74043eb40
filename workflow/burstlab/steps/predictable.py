"""Score on later jobs the targets that earlier ones would have avoided."""

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation.predictable import PAIR_COLUMNS, finding, gains
from burstlab.topics.variation.score_file import read_scores


def run(practical_size: float) -> None:
    table = gains(read_scores(*PAIR_COLUMNS).pairs, practical_size)
    write_table("predictable", table)
    found = finding(table, read_table("components"), read_table("persistence"), practical_size)
    write_finding("predictable", vars(found))
