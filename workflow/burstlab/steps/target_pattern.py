"""Look for structure in the targets' numbering."""

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.variation.target_pattern import find_patterns, finding, numbered_targets


def run(practical_size: float) -> None:
    history = read_table("target_history")
    targets = numbered_targets(history, read_table("components"))
    patterns = find_patterns(history, targets)
    write_table("target_pattern", patterns)
    write_finding("target_pattern", vars(finding(patterns, targets, practical_size)))
